-- name: send
select postbox.send($1, 'word')

-- name: next_id
select nextval('postbox.ids')

-- name: copy_sleeper
-- Makes $2 more of the suspended job $1, which is quicker than running so many.
with copies as (
    insert into postbox.live (
        lane, ready_at, created_at, started_at, priority, name, queue, args, retrying_for,
        wait_reason, awaits)
    select lane, ready_at, created_at, started_at, priority, name, queue, args, retrying_for,
        wait_reason, awaits
    from postbox.live, generate_series(1, $2) where id = $1
    returning id
)
insert into postbox.steps (job, ordinal, kind, name, number, started_at, until)
select copies.id, ordinal, kind, name, number, started_at, until
from copies, postbox.steps where job = $1
