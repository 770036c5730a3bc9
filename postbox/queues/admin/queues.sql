-- name: in_use
select array(select queue from postbox.track_heads() union select queue from postbox.turns)

-- name: pause
with changed as (
    insert into postbox.queues (name, paused) values ($1, $2)
    on conflict (name) do update set paused = $2
)
select pg_notify('postbox', '[]')

-- name: resize
with changed as (
    insert into postbox.queues (name, concurrency) values ($1, $2)
    on conflict (name) do update set concurrency = $2
)
select pg_notify('postbox', '[]')

-- name: restart
with asked as (
    update postbox.processes set stop_asked = true
    where not remote and expires_at > clock_timestamp() returning id
)
select (select count(*) from asked), pg_notify('postbox', '[]')

-- name: known
select array(
    select name from postbox.queues where paused or concurrency is not null
    union select route ->> 'queue' from postbox.kinds
    union select unnest(queues) from postbox.processes where expires_at > clock_timestamp()
    union select queue from postbox.track_heads()
)

-- name: settings
select name, paused, concurrency from postbox.queues

-- name: pin_planner
-- A queue's statistics are wrong most of the time.
set local enable_seqscan = off; set local enable_bitmapscan = off; set local jit = off

-- name: counts
-- Each lane and priority has three ranges in the claim index: due, later, and waiting on other
-- jobs. Each is read up to a bound, and all bounds together come to about $1 rows.
with recursive tracks as (
    (select lane, priority, queue from postbox.live
        where lane is not null order by lane, priority limit 1)
    union all
    select later.* from tracks, lateral (
        select j.lane, j.priority, j.queue from postbox.live j
        where j.lane is not null and (j.lane, j.priority) > (tracks.lane, tracks.priority)
        order by j.lane, j.priority limit 1
    ) later
), size as (
    select greatest($1::int / 40, $1::int / greatest(count(*), 2)) as bound, postbox.now() as now
    from tracks
)
select queue,
    sum(due.jobs - due.running + later.held)::bigint as ready,
    sum(later.jobs - later.held)::bigint as scheduled,
    sum(waiting.jobs)::bigint as waiting,
    sum(due.running)::bigint as running,
    date_part('epoch',
        min(now) - min(coalesce(due.oldest, case when due.jobs = bound then due.last end))
    ) as oldest_age,
    array_remove(array[
        case when bool_or(due.jobs = bound or later.jobs = bound and later.held > 0)
            then 'ready' end,
        case when bool_or(later.jobs = bound) then 'scheduled' end,
        case when bool_or(waiting.jobs = bound) then 'waiting' end], null) as cut_short
from size, tracks t, lateral (
    select count(*) as jobs, count(process) as running,
        min(ready_at) filter (where process is null) as oldest,
        max(ready_at) as last
    from (
        select process, ready_at from postbox.live
        where lane = t.lane and priority = t.priority and ready_at <= now
        order by ready_at limit bound) head
) due, lateral (
    select count(*) as jobs, count(held_by) as held from (
        select held_by from postbox.live
        where lane = t.lane and priority = t.priority and ready_at > now and ready_at < 'infinity'
        order by ready_at limit bound) head
) later, lateral (
    select count(*) as jobs from (
        select from postbox.live
        where lane = t.lane and priority = t.priority and ready_at = 'infinity'
        order by id limit bound) head
) waiting
group by queue

-- name: sampled_percent
select least(
    100,
    100.0 * $1::int * current_setting('block_size')::int / (pg_relation_size('postbox.live') + 1)
)::real

-- name: sample
-- The same pages every time, so that an estimate moves only when the queue does.
select queue,
    count(*) filter (
        where process is null and ready_at < 'infinity' and (ready_at <= now or held_by is not null)
    ) as ready,
    count(*) filter (where ready_at > now and ready_at < 'infinity' and held_by is null)
        as scheduled,
    count(*) filter (where ready_at = 'infinity') as waiting,
    count(process) as running
from postbox.now() now, postbox.live tablesample system ($1::real) repeatable (1)
group by queue

-- name: paces
-- $2 is the age of each queue's oldest job. Since then, it has started jobs as fast as it could.
select queue,
    sum(run_seconds) / nullif(sum(succeeded + retried + failed), 0) as run_seconds,
    sum(started) filter (where flat_out)
        / greatest(date_part('epoch', min(now) - min(at) filter (where flat_out)), 10)
        as started_a_second
from postbox.now() now,
    postbox.runs join unnest($1::text[], $2::float8[]) backlog (queue, age) using (queue),
    lateral (select at >= now - make_interval(secs => least(age, 300)) as flat_out) since
where step = '1 minute' and at > (select postbox.now() - interval '1 hour')
group by queue

-- name: processes
select id::text, host, pid, started_at, seen_at, stop_asked as stopping, queues, missing, pools
from postbox.processes
where not remote and not dead and not blameless and expires_at > clock_timestamp()
order by host, started_at
