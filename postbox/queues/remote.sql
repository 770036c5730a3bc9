-- name: lease
select * from postbox.lease_remote(
    array(select postbox.lane(queue, name, false) from unnest($1::text[], $2::text[]) k (queue, name)), $3, $4, $5)

-- name: any_due
select exists (
    select from unnest($1::text[], $2::text[]) k (queue, name), lateral (
        select from postbox.live j where lane = postbox.lane(k.queue, k.name, false) and process is null
            and ready_at <= (select postbox.now()) limit 1) due
    where not exists (select from postbox.queues q where q.name = k.queue and paused)
) or exists (select from postbox.processes where remote and expires_at < postbox.now())

-- name: claim
select name, queue, args, failures, started_at, date_part('epoch', postbox.now() - started_at) as ran
from postbox.live where id = $1 and process = $2

-- name: completed
select exists (select from postbox.history where id = $1 and process = $2)

-- name: extend
update postbox.processes set seen_at = clock_timestamp(), expires_at = postbox.now() + make_interval(secs => $3)
where id = $2 and not dead and exists (select from postbox.live where id = $1 and process = $2) returning expires_at

-- name: settle
select became from postbox.settle($1, $2)

-- name: close
with closed as (delete from postbox.processes where id = $7)
insert into postbox.minutes as m values (date_trunc('minute', postbox.now()), $1, $2, 1, $3, $4, $5, $6, 0)
on conflict (minute, queue, name) do update set
    started = m.started + 1, succeeded = m.succeeded + $3, retried = m.retried + $4, failed = m.failed + $5,
    run_seconds = m.run_seconds + $6
