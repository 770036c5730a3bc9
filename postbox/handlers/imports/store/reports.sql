-- name: runs
select id, state, total, done, failed, skipped, source, workspace_id, watcher_id,
    created_at, finished_at
from creators.import_runs where id <= coalesce($1, 9223372036854775807) order by id desc limit $2;

-- name: items
select id, row, text, platform, kind, value, state, reason, profile_id
from creators.import_items
where run_id = $1 and ($2::text is null or state = $2) and id > $3
order by id
limit $4;
