-- name: stored
select name, state, wait_reason, args_text as args, tags from postbox.job_details where id = $1

-- name: free_expired_key
select postbox.free_expired_keys(array[postbox.unique_key($1, $2, $3::text[])], postbox.now())

-- name: edit_queued
-- A job that is suspected of crashes stays in a lane for suspects.
-- One that was queued without its key stays without.
with edited as (
    update postbox.live set
        args = coalesce($2, args),
        unique_key = case when unique_key is not null
            then coalesce(postbox.unique_key(name, $2, $3::text[]), unique_key) end,
        limit_key = case when limit_key is not null
            then coalesce(postbox.limit_key($2, $4::text[]), limit_key) end,
        tags = coalesce($5::text[], tags),
        queue = coalesce($7, queue),
        lane = postbox.lane(coalesce($7, queue), name, limit_key is not null,
            case when lane = postbox.lane(queue, name, limit_key is not null) then 0
                else crashes end),
        priority = coalesce($8, priority),
        ready_at = case when $9 is null then ready_at else greatest($9, postbox.now()) end,
        held_by = case when $9 is null then held_by end,
        wait_reason = case when $9 is null then wait_reason end
    where id = $1 and process is null and ($9::timestamptz is null or ready_at < 'infinity')
    returning id
)
select id, postbox.change_line(id, postbox.turn_key($6::jsonb, $2)),
    pg_notify('postbox', '[]')
from edited

-- name: edit_stopped
update postbox.stopped set
    args = $2,
    unique_key = postbox.unique_key(name, $2, $3::text[]),
    limit_key = postbox.limit_key($2, $4::text[]),
    tags = $5::text[]
where id = $1 returning id, postbox.change_line(id, postbox.turn_key($6::jsonb, $2))

-- name: retry
select job, holder from postbox.retry(array[$1::bigint])

-- name: before_edit
savepoint before_edit

-- name: undo_edit
rollback to before_edit
