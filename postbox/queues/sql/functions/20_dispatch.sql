-- Storing jobs and flows.

-- Tells idle workers of new work. With a name they claim at once. Without, they look first.
create or replace function postbox.wake(
    _queue text, _name text default null, _priority int default null
)
returns void language plpgsql as $$
begin
    if exists (select from postbox.waiters where queue = _queue) then
        perform pg_notify(
            'postbox',
            json_build_array(_queue, _name, postbox.lane(_queue, _name, false), _priority)::text);
    end if;
end $$;

-- Queues jobs of one route that have no key and no flow: the common case, and the fastest.
create or replace function postbox.enqueue_plain(
    _name text, _queue text, _priority int, _tags text[], _delay float8, _at timestamptz,
    _lines text
) returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _ready_at timestamptz := greatest(_now + make_interval(secs => _delay), _at);
    _lane bigint := postbox.lane(_queue, _name, false);
    _ids bigint[];
begin
    with added as (
        insert into postbox.live (lane, ready_at, created_at, priority, name, queue, args, tags)
        select _lane, _ready_at, _now, _priority, _name, _queue,
            string_to_table(_lines, E'\n'), _tags
        returning id
    )
    select array_agg(id) into _ids from added;
    perform postbox.wake(_queue, _name, _priority);
    return _ids;
end $$;

create or replace function postbox.new_ids(_count int) returns bigint[] language plpgsql as $$
begin
    return array(select nextval('postbox.ids') from generate_series(1, _count));
end $$;

create or replace function postbox.insert_without_keys(_jobs postbox.new_job[], _now timestamptz)
returns void language plpgsql as $$
begin
    insert into postbox.live (
        id, lane, ready_at, created_at, priority, name, queue, args, flow, step, limit_key, tags)
    select id, lane, ready_at, _now, priority, name, queue, args, flow, step, limit_key, tags
    from unnest(_jobs);
end $$;

-- Inserts jobs of which some are unique. Returns the id of each duplicate with its holder's.
-- A member of a flow is never a duplicate: it is queued without the key.
create or replace function postbox.insert_with_keys(_jobs postbox.new_job[], _now timestamptz)
returns jsonb language plpgsql as $$
declare
    _keys bytea[];
    _holders jsonb := '{}';
begin
    while _jobs is not null loop
        perform postbox.free_expired_keys(array(select unique_key from unnest(_jobs)), _now);
        -- Keys go in sorted, so that two bulk dispatches cannot deadlock.
        with added as (
            insert into postbox.live (
                id, lane, ready_at, created_at, priority, name, queue, args, flow, step,
                unique_key, unique_until, frees_key, limit_key, tags)
            select id, lane, ready_at, _now, priority, name, queue, args, flow, step,
                unique_key, unique_until, frees_key, limit_key, tags
            from unnest(_jobs) order by unique_key, id
            on conflict (unique_key) where unique_key is not null do nothing
            returning id
        )
        select array_agg(job) into _jobs
        from unnest(_jobs) job
        join (select id from unnest(_jobs) except select id from added) refused using (id);
        exit when _jobs is null;

        perform postbox.insert_without_keys(
            array(select job from unnest(_jobs) job where flow is not null), _now);
        _jobs := array(select job from unnest(_jobs) job where flow is null);
        _keys := array(select unique_key from unnest(_jobs));

        update postbox.live holder set priority = asked.priority
        from (select unique_key, max(priority) as priority from unnest(_jobs) group by 1) asked
        where holder.unique_key = any(_keys) and holder.unique_key = asked.unique_key
            and holder.priority < asked.priority and holder.started_at is null;
        -- A holder that frees its key by starting must wait for the duplicate's transaction.
        perform from postbox.live
        where unique_key = any(_keys) and frees_key order by unique_key for share;

        -- Where the holder has ended meanwhile, the key is tried again.
        select
            _holders || coalesce(
                jsonb_object_agg(job.id, holder.id) filter (where holder.id is not null), '{}'),
            array_agg(job) filter (where holder.id is null)
        into _holders, _jobs
        from unnest(_jobs) job
        left join lateral (
            select id from postbox.live where unique_key = job.unique_key limit 1
        ) holder on true;
    end loop;
    return _holders;
end $$;

-- Queues any mix of jobs. The arrays run beside the lines of arguments, and _route_of counts into
-- _routes from 1. Returns the ids, with a holder's in place of each duplicate's.
create or replace function postbox.enqueue_routed(
    _routes jsonb, _route_of int[], _lines text[], _ready_at timestamptz,
    _flow_of bigint[] default null, _step_of int[] default null, _waits boolean[] default null,
    _ids bigint[] default null
) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _jobs postbox.new_job[];
    _any_unique boolean;
    _holders jsonb := '{}';
begin
    _ids := coalesce(_ids, postbox.new_ids(cardinality(_lines)));
    select array_agg(job::postbox.new_job), count(job.unique_key) > 0 into _jobs, _any_unique
    from (
        select j.id,
            postbox.lane(r.queue, r.name, r.limit_ignores is not null) as lane,
            case when j.waits then 'infinity' else _ready_at end as ready_at,
            r.priority, r.name, r.queue, j.args, j.flow, j.step,
            postbox.unique_key(r.name, j.args, r.unique_ignores) as unique_key,
            _now + make_interval(secs => r.unique_for) as unique_until,
            r.frees_key,
            postbox.limit_key(j.args, r.limit_ignores) as limit_key,
            r.tags
        from unnest(_ids, _route_of, _lines, _flow_of, _step_of, _waits)
            j (id, route, args, flow, step, waits)
        join rows from (jsonb_to_recordset(_routes) as (
            name text, queue text, priority int, tags text[], unique_ignores text[],
            unique_for float8, frees_key boolean, limit_ignores text[]
        )) with ordinality r on r.ordinality = j.route
        order by j.id offset 0
    ) job;
    if _routes @? '$[*].turn_ignores' then
        _holders := postbox.insert_in_line(
            _jobs, _routes,
            array(select route from unnest(_ids, _route_of) j (id, route) order by id), _now);
    elsif _any_unique then
        _holders := postbox.insert_with_keys(_jobs, _now);
    else
        perform postbox.insert_without_keys(_jobs, _now);
    end if;

    perform postbox.wake(
        queue,
        case when count(*) = 1 and bool_and(limit_ignores is null) then min(name) end,
        min(priority))
    from jsonb_to_recordset(_routes) r (name text, queue text, priority int, limit_ignores jsonb)
    group by queue;
    if _holders = '{}' then
        return _ids;
    end if;
    return array(select coalesce((_holders ->> id::text)::bigint, id) from unnest(_ids) id);
end $$;

-- Secrets must be masked even if no worker that knows them has started. Once they are known, this
-- locks no row.
create or replace function postbox.record_secrets(_specs jsonb) returns void language sql as $$
    insert into postbox.kinds as k
    select * from jsonb_populate_recordset(null::postbox.kinds, _specs) asked
    where not exists (
        select from postbox.kinds known
        where known.name = asked.name and known.secret @> asked.secret)
    order by name
    on conflict (name) do update
    set secret = array(select distinct unnest(k.secret || excluded.secret))
$$;

-- The ids of what a plan's caller dispatched. `top` counts into its jobs and then its flows.
create or replace function postbox.top_ids(_plan jsonb, _ids bigint[])
returns bigint[] language plpgsql immutable as $$
begin
    return array(select _ids[place] from unnest((_plan ->> 'top')::int[]) place);
end $$;

-- Stores a plan of jobs and flows, and returns the ids of its top level. A plan that is added to a
-- flow names its `parent`, brings its `job_ids` and `flow_ids`, and may have a `step_offset`.
create or replace function postbox.enqueue(_plan jsonb, _lines text)
returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _ready_at timestamptz := greatest(
        _now + make_interval(secs => (_plan ->> 'delay')::float8), (_plan ->> 'at')::timestamptz);
    _route_of int[] := (_plan ->> 'route_of')::int[];
    _offset int := coalesce((_plan ->> 'step_offset')::int, 0);
    _parent postbox.flows;
    _flows bigint[];
    _flow_of bigint[];
    _step_of int[];
    _jobs bigint[];
begin
    if _plan ? 'specs_with_secrets' then
        perform postbox.record_secrets(_plan -> 'specs_with_secrets');
    end if;
    if _plan -> 'flows' = '[]' and not _plan ? 'parent' then
        if _plan ? 'carried' then
            return postbox.enqueue_carrying(
                _plan, _route_of, string_to_array(_lines, E'\n'), _ready_at);
        end if;
        return postbox.enqueue_routed(
            _plan -> 'routes', _route_of, string_to_array(_lines, E'\n'), _ready_at);
    end if;

    select * into _parent from postbox.flows where id = (_plan ->> 'parent')::bigint;
    _flows := coalesce(
        (_plan ->> 'flow_ids')::bigint[], postbox.new_ids(jsonb_array_length(_plan -> 'flows')));
    insert into postbox.flows (
        id, root, parent, step, depth, kind, name, state, allow_failures, total, callbacks,
        created_at, started_at)
    select _flows[ordinality],
        coalesce(_parent.root, _flows[root]),
        coalesce(_flows[parent], _parent.id),
        case when parent = 0 then step + _offset else step end,
        depth + coalesce(_parent.depth + 1, 0),
        kind, name,
        case when waits then 'waiting' else 'running' end,
        allow_failures, total, callbacks, _now,
        case when not waits then _now end
    from rows from (jsonb_to_recordset(_plan -> 'flows') as (
        root int, parent int, step int, depth int, kind text, name text, waits boolean,
        allow_failures boolean, total int, callbacks jsonb
    )) with ordinality;

    select array_agg(coalesce(_flows[flow], _parent.id)),
        array_agg(case when flow = 0 then step + _offset else step end)
    into _flow_of, _step_of
    from unnest((_plan ->> 'flow_of')::int[], (_plan ->> 'step_of')::int[]) job (flow, step);
    _jobs := postbox.enqueue_routed(
        _plan -> 'routes', _route_of, string_to_array(_lines, E'\n'), _ready_at,
        _flow_of, _step_of, (_plan ->> 'waits')::boolean[], (_plan ->> 'job_ids')::bigint[]);

    if _plan ? 'carried' then
        perform postbox.carry(_plan, postbox.top_ids(_plan, _jobs || _flows));
    end if;

    -- No member will ever report to an empty flow.
    if _plan @? '$.flows[*] ? (@.total == 0)' then
        perform postbox.count_endings(
            array(
                select id from postbox.flows
                where id = any(_flows) and total = 0 and state = 'running'),
            null, null);
    end if;
    return postbox.top_ids(_plan, _jobs || _flows);
end $$;
