-- name: now
select postbox.now()

-- name: record
-- An unchanged cron line keeps its next time, so a tick that passed during a restart is caught up.
insert into postbox.schedules as s
    (name, job, args, queue, cron, timezone, enabled, configured, next_at)
select name, job, args, queue, cron, timezone, enabled, configured, next_at
from jsonb_populate_recordset(null::postbox.schedules, $1) order by name
on conflict (name) do update set
    job = excluded.job, args = excluded.args, queue = excluded.queue,
    cron = excluded.cron, timezone = excluded.timezone,
    enabled = excluded.enabled, configured = excluded.configured,
    next_at = case
        when (s.cron, s.timezone, s.enabled) = (excluded.cron, excluded.timezone, true)
        then s.next_at
        else excluded.next_at end
where excluded.configured or not s.configured

-- name: revive
update postbox.schedules set retired = false where retired and name = any($1::text[])

-- name: due
select name, cron, timezone, next_at, now from postbox.now() now, postbox.schedules
where name = any($1::text[]) and enabled and not paused and next_at <= now

-- name: fire
-- The row is locked first, and must still show this tick, so only one host queues it.
with mine as materialized (
    select name from postbox.schedules where name = $1 and next_at = $2 for update skip locked
)
update postbox.schedules s
set next_at = $3, last_at = postbox.now(), last_job = postbox.dispatch(job, args, queue)
from mine where s.name = mine.name returning last_job

-- name: run_now
update postbox.schedules set last_at = postbox.now(), last_job = postbox.dispatch(job, args, queue)
where name = $1 and not retired returning last_job

-- name: pause
update postbox.schedules set paused = $2
where name = $1 returning pg_notify('postbox', '[]') is not null

-- name: list
select name, job, cron, timezone, enabled, paused,
    case when enabled and not paused then next_at end as next_at, last_at, last_job
from postbox.schedules where not retired order by name
