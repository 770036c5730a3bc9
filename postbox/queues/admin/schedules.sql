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
where s.route is null and (excluded.configured or not s.configured)

-- name: revive
update postbox.schedules set retired = false where retired and name = any($1::text[])

-- name: taken
select name from postbox.schedules where name = any($1::text[]) and route is not null

-- name: put
-- Gives {1}, or {0} if a declared schedule has the name. Workers look for the next tick with each
-- poll, so they are told only of one that is near.
with put as (
    insert into postbox.schedules as s
        (name, job, args, queue, cron, timezone, enabled, configured, next_at, route)
    select name, job, args, queue, cron, timezone, true, false, next_at, route
    from jsonb_populate_record(null::postbox.schedules, $1::text::jsonb)
    on conflict (name) do update set
        job = excluded.job, args = excluded.args, queue = excluded.queue, route = excluded.route,
        cron = excluded.cron, timezone = excluded.timezone,
        enabled = true, configured = false, retired = false,
        next_at = case
            when (s.cron, s.timezone, s.retired) = (excluded.cron, excluded.timezone, false)
            then s.next_at
            else excluded.next_at end
    where s.route is not null or s.retired
    returning case when next_at < postbox.now() + interval '1 minute'
        then pg_notify('postbox', '[]') end
)
select array[count(*)] from put

-- name: delete
-- Gives how many were deleted, and how many declared ones have the name.
with deleted as (
    delete from postbox.schedules where name = $1::text and route is not null returning name
)
select array[
    (select count(*) from deleted),
    (select count(*) from postbox.schedules where name = $1::text and route is null and not retired)
]

-- name: declared_due
select name, cron, timezone, next_at from postbox.schedules
where name = any($1::text[]) and route is null and enabled and not paused and next_at <= $2

-- name: put_due
select name, cron, timezone, next_at from postbox.schedules
where route is not null and enabled and not paused and next_at <= $1
    and (next_at, name) > (coalesce($2::timestamptz, '-infinity'), $3::text)
order by next_at, name limit $4

-- name: tick
select postbox.tick_schedules($1::text::json)

-- name: run_now
select (postbox.fire_schedules(array(
    select name from postbox.schedules where name = $1 and not retired for update)))[1]

-- name: pause
update postbox.schedules set paused = $2
where name = $1 returning pg_notify('postbox', '[]') is not null

-- name: list
select name, job, cron, timezone, enabled, paused,
    case when enabled and not paused then next_at end as next_at, last_at, last_job,
    route is null as declared
from (
    (select * from postbox.schedules where route is null and not retired and $1::text = '')
    union all
    (select * from postbox.schedules where route is not null and name > $1 order by name limit $2)
) listed
order by route is not null, case when route is null then name end collate "C", name

-- name: get
select name, job, cron, timezone, enabled, paused,
    case when enabled and not paused then next_at end as next_at, last_at, last_job,
    route is null as declared
from postbox.schedules where name = $1 and not retired
