-- Queues the job of each schedule, which the caller has locked. A job takes the route that workers
-- have recorded last, with the tags that it had when its schedule was put. Returns the ids.
create or replace function postbox.fire_schedules(_names text[]) returns bigint[] language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _routes jsonb;
    _route_of int[];
    _lines text[];
    _ids bigint[];
begin
    with fired as (
        select s.name,
            coalesce(
                k.route, s.route,
                jsonb_build_object('name', s.job, 'queue', 'default', 'priority', 0)
            ) || jsonb_strip_nulls(jsonb_build_object('queue', s.queue, 'tags', s.route -> 'tags'))
                as route,
            (coalesce(k.defaults, '{}') || s.args)::text as line
        from postbox.schedules s left join postbox.kinds k on k.name = s.job
        where s.name = any(_names)
    )
    select (select jsonb_agg(distinct route order by route) from fired),
        array_agg(name order by name),
        array_agg(number order by name),
        array_agg(line order by name)
    into _routes, _names, _route_of, _lines
    from (select *, dense_rank() over (order by route) as number from fired) numbered;
    if _names is null then
        return '{}';
    end if;
    _ids := postbox.enqueue_routed(_routes, _route_of, _lines, _now);
    update postbox.schedules s set last_at = _now, last_job = fired.job
    from unnest(_names, _ids) fired (name, job) where s.name between fired.name and fired.name;
    return _ids;
end $$;

-- Fires the schedules that still show the tick that the caller saw, so that only one host does.
-- Returns how many that was.
create or replace function postbox.tick_schedules(_ticks json) returns int language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _names text[];
begin
    with mine as materialized (
        select s.name, tick.following
        from json_to_recordset(_ticks) tick (
            name text, cron text, timezone text, next_at timestamptz, following timestamptz
        ), lateral (
            select name from postbox.schedules
            where name = tick.name and enabled and not paused
                and (cron, timezone, next_at) is not distinct from
                    (tick.cron, tick.timezone, tick.next_at)
            for update skip locked
        ) s
    ), moved as (
        update postbox.schedules s set next_at = mine.following
        from mine where s.name between mine.name and mine.name
        returning s.name
    )
    select array_agg(name) into _names from moved;
    return cardinality(postbox.fire_schedules(_names));
end $$;
