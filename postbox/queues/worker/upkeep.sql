-- name: reap
select postbox.reap($1)

-- name: prune_history
select postbox.prune_history(make_interval(secs => $1))

-- name: prune
select postbox.prune(make_interval(secs => $1))

-- name: count
select postbox.count_runs($1, $2)

-- name: vacuum
vacuum (skip_locked, truncate false) postbox.live
