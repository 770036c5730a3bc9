-- name: keep_history_for
update postbox.installation set history = make_interval(secs => $1)
where history <> make_interval(secs => $1)

-- name: history
select date_part('epoch', history) from postbox.installation

-- name: prune_history
select postbox.prune_history()

-- name: prune
select postbox.prune()

-- name: count
select postbox.count_runs($1, $2)

-- name: vacuum
vacuum (skip_locked, truncate false) postbox.live, postbox.turns, postbox.changed_lines
