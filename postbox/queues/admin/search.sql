-- name: pin_planner
set local enable_seqscan = off; set local jit = off; set local plan_cache_mode = force_custom_plan;
set local max_parallel_workers_per_gather = 0

-- name: by_any_index
set local enable_indexscan = on; set local enable_bitmapscan = on

-- name: in_index_order
set local enable_bitmapscan = off; set local enable_sort = off

-- name: page_by_page
-- Half the cost of following the index row by row, though it cannot stop at the first matches.
set local enable_indexscan = off

-- name: first_from
select id, created_at from postbox.job_details where id >= $1 order by id limit 1

-- name: id_range
-- The lowest and the highest id from $2 to $3 in the tables $1, or no row.
select min(low) as least, max(high) as greatest from (
    select min(id) as low, max(id) as high from postbox.live
    where id between $2 and $3 having 'live' = any($1::text[])
    union all
    select min(id), max(id) from postbox.history where id between $2 and $3
    having 'history' = any($1)
    union all
    select min(id), max(id) from postbox.stopped where id between $2 and $3
    having 'stopped' = any($1)
) ends having min(low) is not null

-- name: ids
select array(select id from postbox.job_details j where {conditions} order by id desc limit {limit})

-- name: newest_not_due
-- The sum keeps the planner from walking back through the table. The claim index is far faster.
select coalesce(max(id + 0), 0) from postbox.live
where lane is not null and ready_at > (select postbox.now())

-- name: in_lanes
-- Every live job that may be in one of the states $1, in queue $2 and named $3.
-- It is null if they are too many to list.
-- Jobs without keys run from the head of their lane, so no running job hides past the head.
with recursive tracks as (
    (select lane, priority, queue, name, limit_key from postbox.live
        where lane is not null order by lane, priority limit 1)
    union all
    select later.* from tracks, lateral (
        select j.lane, j.priority, j.queue, j.name, j.limit_key from postbox.live j
        where j.lane is not null and (j.lane, j.priority) > (tracks.lane, tracks.priority)
        order by j.lane, j.priority limit 1
    ) later
), ranges as (
    select r.* from postbox.now() now, lateral (values
        ('{ready,running}'::text[], '-infinity'::timestamptz, now),
        ('{ready,scheduled}', now, '294000-01-01'),
        ('{waiting}', '294000-01-01', 'infinity')) r (states, after, until)
    where states && $1::text[]
), heads as (
    select head.*,
        'running' = any(states) and not 'ready' = any($1) as only_running,
        t.limit_key is not null as keyed
    from tracks t, ranges, lateral (
        select count(*) as jobs, count(process) as running, array_agg(id) as ids,
            array_agg(id) filter (where process is not null) as running_ids
        from (
            select id, process from postbox.live
            where lane = t.lane and priority = t.priority and ready_at > after and ready_at <= until
            order by ready_at limit $4::int) first
    ) head
    where t.queue = coalesce($2, t.queue) and t.name = coalesce($3, t.name)
)
select array(select unnest(case when only_running then running_ids else ids end) from heads)
where not exists (
    select from heads where jobs = $4 and (not only_running or keyed or running * 2 > jobs))
