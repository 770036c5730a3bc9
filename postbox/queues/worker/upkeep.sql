-- name: reap
select postbox.reap($1)

-- name: prune_history
select postbox.prune_history(make_interval(secs => $1))

-- name: prune
select postbox.prune(make_interval(secs => $1))

-- name: count
insert into postbox.minutes as m
select date_trunc('minute', postbox.now()), queue, name, sum(started), sum(succeeded), sum(retried), sum(failed),
    sum(run_seconds), sum(wait_seconds)
from jsonb_populate_recordset(null::postbox.minutes, $1) group by queue, name order by queue, name
on conflict (minute, queue, name) do update set
    started = m.started + excluded.started, succeeded = m.succeeded + excluded.succeeded,
    retried = m.retried + excluded.retried, failed = m.failed + excluded.failed,
    run_seconds = m.run_seconds + excluded.run_seconds, wait_seconds = m.wait_seconds + excluded.wait_seconds

-- name: vacuum
vacuum (skip_locked, truncate false) postbox.live
