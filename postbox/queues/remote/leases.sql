-- name: lease
select * from postbox.lease_remote(
    array(
        select postbox.lane(queue, name, false)
        from unnest($1::text[], $2::text[]) k (queue, name)),
    $3, $4, $5)

-- name: claim
select name, queue, args, failures, interruptions, retrying_for, started_at,
    date_part('epoch', postbox.now() - started_at) as ran
from postbox.live where id = $1 and process = $2

-- name: lock_claim
-- A process that freezes before its commit must not keep the row locked.
select name, queue, args, failures, interruptions, retrying_for, started_at,
    date_part('epoch', postbox.now() - started_at) as ran,
    set_config('idle_in_transaction_session_timeout', '10s', true)
from postbox.live where id = $1 and process = $2 for update

-- name: succeed
select postbox.succeed(
    $2, array[$3::timestamptz], array[$1::bigint], array[$1::bigint], array['[' || $4 || ']'])

-- name: completed
select exists (
    select from postbox.history
    where id = $1 and process = $2 and result is not distinct from $3::jsonb)

-- name: lift
with open as (
    select id, priority from postbox.live where id = any($1::bigint[]) order by id for update
), lifted as (
    update postbox.live set priority = $2
    where id = any(array(select id from open where priority < $2))
)
select array(select id from open)

-- name: extend
update postbox.processes
set seen_at = clock_timestamp(), expires_at = postbox.now() + make_interval(secs => $3)
where id = $2 and not dead and exists (select from postbox.live where id = $1 and process = $2)
returning expires_at

-- name: close
-- The subqueries hide the arrays' lengths, so that PostgreSQL keeps one plan for all calls.
with closed as (
    delete from postbox.processes where id = any(array(select unnest((select $1::bigint[]))))
)
select postbox.count_runs('remote', jsonb_agg(counts)) from (
    select queue, name, count(*) as started,
        count(*) filter (where became = 'succeeded') as succeeded,
        count(*) filter (where became = 'retrying') as retried,
        count(*) filter (where became in ('failed', 'rejected')) as failed,
        sum(ran) as run_seconds, 0 as wait_seconds
    from unnest(
        (select $2::text[]), (select $3::text[]), (select $4::text[]), (select $5::float8[]))
        ended (queue, name, became, ran)
    group by queue, name
) counts
