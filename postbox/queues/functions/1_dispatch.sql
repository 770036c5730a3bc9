-- A lane holds the jobs of one queue and name. Keyed jobs, and jobs suspected of crashes, get lanes of their own.
create or replace function postbox.lane(_queue text, _name text, _keyed boolean, _crashes int default 0)
returns bigint language sql immutable as $$
    select hashtextextended(
        _queue || chr(31) || _name, _keyed::int + case when _crashes >= 2 then 2 * least(_crashes, 4) else 0 end)
$$;

-- JSON text in which 5.0 reads as 5, since not every producer can tell them apart.
create or replace function postbox.key_text(_value jsonb) returns text language plpgsql immutable as $$
declare
    _text text := _value;
begin
    return case when _text like '%.0%' then regexp_replace(_text, '("(?:[^"\\]|\\.)*")|\.0+(?!\d)', '\1', 'g') else _text end;
end $$;

-- Keys are made from the arguments without those in _ignored; a null list means that there is no key.
create or replace function postbox.unique_key(_name text, _args text, _ignored text[])
returns bytea language sql stable as $$
    select case when _ignored is not null
        then substr(sha256(convert_to(_name || postbox.key_text(_args::jsonb - _ignored), 'utf8')), 1, 16) end
$$;

create or replace function postbox.limit_key(_args text, _ignored text[])
returns text language sql immutable as $$
    select case when _ignored is not null then
        md5(postbox.key_text(jsonb_path_query_array(_args::jsonb - _ignored, '$.*'))) end
$$;

create or replace function postbox.free_expired_keys(_keys bytea[], _now timestamptz) returns void language plpgsql as $$
begin
    update postbox.live set unique_key = null where unique_key = any(_keys) and unique_until <= _now;
end $$;

-- Tells idle workers of new work. With a name they claim at once; without, they look at the queue first.
create or replace function postbox.wake(_queue text, _name text default null, _priority int default null)
returns void language plpgsql as $$
begin
    if exists (select from postbox.waiters where queue = _queue) then
        perform pg_notify(
            'postbox', json_build_array(_queue, _name, postbox.lane(_queue, _name, false), _priority)::text);
    end if;
end $$;

-- Queues jobs of one route that have no key and no flow: the common case, and the fastest.
create or replace function postbox.enqueue_plain(
    _name text, _queue text, _priority int, _tags text[], _delay float8, _at timestamptz, _lines text
) returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _ready_at timestamptz := greatest(_now + make_interval(secs => _delay), _at);
    _lane bigint := postbox.lane(_queue, _name, false);
    _ids bigint[];
begin
    with added as (
        insert into postbox.live (lane, ready_at, created_at, priority, name, queue, args, tags)
        select _lane, _ready_at, _now, _priority, _name, _queue, string_to_table(_lines, E'\n'), _tags
        returning id
    )
    select array_agg(id) into _ids from added;
    perform postbox.wake(_queue, _name, _priority);
    return _ids;
end $$;

-- Queues any mix of jobs. The arrays run beside the lines of arguments, and _route_of counts into _routes from 1.
-- A duplicate gets its holder's id, except that a member of a flow is queued without the key.
create or replace function postbox.enqueue_routed(
    _routes jsonb, _route_of int[], _lines text[], _flow_of bigint[], _step_of int[], _waits boolean[],
    _ready_at timestamptz
) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _rows postbox.live[];
    _ids bigint[];
    _keys bytea[];
    _refused postbox.live[];
    _holders jsonb := '{}';
begin
    select array_agg(job), array_agg((job).id), array_agg((job).unique_key) filter (where (job).unique_key is not null)
    into _rows, _ids, _keys
    from (
        select row(
            nextval('postbox.ids'), postbox.lane(r.queue, r.name, r.limit_ignores is not null),
            case when j.waits then 'infinity' else _ready_at end, _now, null, null, r.priority, 0, r.name, r.queue,
            j.args, j.flow, j.step, postbox.unique_key(r.name, j.args, r.unique_ignores),
            _now + make_interval(secs => r.unique_for), r.frees_key, postbox.limit_key(j.args, r.limit_ignores),
            r.tags, null, null, null, null, null, null, null
        )::postbox.live as job
        from unnest(_route_of, _lines, _flow_of, _step_of, _waits) with ordinality j (route, args, flow, step, waits, n)
        join rows from (jsonb_to_recordset(_routes) as (
            name text, queue text, priority int, tags text[], unique_ignores text[], unique_for float8,
            frees_key boolean, limit_ignores text[]
        )) with ordinality r on r.ordinality = j.route
        order by j.n offset 0
    ) jobs;

    if _keys is null then
        insert into postbox.live select * from unnest(_rows);
    end if;
    while _keys is not null and _rows is not null loop
        perform postbox.free_expired_keys(_keys, _now);
        -- Keys go in sorted, so that two bulk dispatches cannot deadlock.
        with added as (
            insert into postbox.live select * from unnest(_rows) order by unique_key, id
            on conflict (unique_key) where unique_key is not null do nothing
            returning id
        )
        select array_agg(job) into _refused
        from unnest(_rows) job join (select id from unnest(_rows) except select id from added) refused using (id);
        exit when _refused is null;

        insert into postbox.live (id, lane, ready_at, created_at, priority, name, queue, args, flow, step, limit_key, tags)
        select id, lane, ready_at, created_at, priority, name, queue, args, flow, step, limit_key, tags
        from unnest(_refused) where flow is not null;
        _refused := array(select job from unnest(_refused) job where flow is null);
        _keys := array(select unique_key from unnest(_refused));

        update postbox.live holder set priority = asked.priority
        from (select unique_key, max(priority) as priority from unnest(_refused) group by 1) asked
        where holder.unique_key = asked.unique_key and holder.priority < asked.priority and holder.started_at is null;
        -- A holder that frees its key by starting must not start before the duplicate's transaction commits.
        perform from postbox.live where unique_key = any(_keys) and frees_key order by unique_key for share;

        -- Where the holder has ended meanwhile, the key is tried again.
        select _holders || coalesce(jsonb_object_agg(job.id, holder.id) filter (where holder.id is not null), '{}'),
            array_agg(job) filter (where holder.id is null)
        into _holders, _rows
        from unnest(_refused) job
        left join lateral (select id from postbox.live where unique_key = job.unique_key limit 1) holder on true;
    end loop;

    perform postbox.wake(
        queue, case when count(*) = 1 and bool_and(limit_ignores is null) then min(name) end, min(priority))
    from jsonb_to_recordset(_routes) r (name text, queue text, priority int, limit_ignores jsonb) group by queue;
    if _holders = '{}' then
        return _ids;
    end if;
    return array(select coalesce((_holders ->> id::text)::bigint, id) from unnest(_ids) id);
end $$;

-- Stores a whole plan of jobs and flows, under the flow _parent if one is given. Returns the ids of its top
-- level: those of its jobs, then those of its flows.
create or replace function postbox.enqueue(_plan jsonb, _lines text, _parent bigint default null)
returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _ready_at timestamptz := greatest(
        _now + make_interval(secs => (_plan ->> 'delay')::float8), (_plan ->> 'at')::timestamptz);
    _flows bigint[] := array(select nextval('postbox.ids') from generate_series(1, jsonb_array_length(_plan -> 'flows')));
    _flow_of int[] := (_plan ->> 'flow_of')::int[];
    _above postbox.flows;
    _ids bigint[];
begin
    -- Secrets must be masked even if no worker that knows them has started. Once they are known, this locks no row.
    if _plan ? 'kinds_with_secrets' then
        insert into postbox.kinds as k
        select * from jsonb_populate_recordset(null::postbox.kinds, _plan -> 'kinds_with_secrets') asked
        where not exists (select from postbox.kinds known where known.name = asked.name and known.secret @> asked.secret)
        order by name
        on conflict (name) do update set secret = array(select distinct unnest(k.secret || excluded.secret));
    end if;
    if _flows = '{}' and _parent is null then
        return postbox.enqueue_routed(
            _plan -> 'routes', (_plan ->> 'route_of')::int[], string_to_array(_lines, E'\n'), null, null, null, _ready_at);
    end if;
    select * into _above from postbox.flows where id = _parent;
    insert into postbox.flows (
        id, root, parent, step, depth, kind, name, state, allow_failures, total, callbacks, created_at, started_at)
    select _flows[ordinality], coalesce(_above.root, _flows[root]), coalesce(_flows[parent], _parent), step,
        depth + coalesce(_above.depth + 1, 0), kind, name, case when waits then 'waiting' else 'running' end,
        allow_failures, total, callbacks, _now, case when not waits then _now end
    from rows from (jsonb_to_recordset(_plan -> 'flows') as (
        root int, parent int, step int, depth int, kind text, name text, waits boolean, allow_failures boolean,
        total int, callbacks jsonb
    )) with ordinality;
    _ids := postbox.enqueue_routed(
        _plan -> 'routes', (_plan ->> 'route_of')::int[], string_to_array(_lines, E'\n'),
        array(select coalesce(_flows[flow], _parent) from unnest(_flow_of) flow),
        (_plan ->> 'step_of')::int[], (_plan ->> 'waits')::boolean[], _ready_at);
    -- No member will ever report to an empty flow.
    perform postbox.count_endings(
        array(select id from postbox.flows where id = any(_flows) and total = 0 and state = 'running'), null, null);
    return array(select id from unnest(_ids, _flow_of) j (id, flow) where flow = 0)
        || array(select id from postbox.flows where id = any(_flows) and parent is not distinct from _parent order by id);
end $$;

-- The public ways to queue jobs from any language. This one queues a job for each of `args`, and returns their ids.
create or replace function postbox.dispatch_many(
    name text, args jsonb[], queue text default null, priority int default null, delay interval default null
) returns bigint[] language plpgsql as $$
declare
    _kind postbox.kinds;
    _args jsonb;
    _line text;
    _lines text[] := '{}';
    _route jsonb;
begin
    if coalesce(length(name), 0) not between 1 and 200 or length(queue) not between 1 and 200
        or concat(name, queue) ~ '[[:cntrl:]]'
    then
        raise invalid_parameter_value using message = 'a job or queue name must have 1 to 200 printable characters';
    end if;
    select * into _kind from postbox.kinds k where k.name = dispatch_many.name;
    foreach _args in array coalesce(args, '{}') loop
        if jsonb_typeof(_args) is distinct from 'object' then
            raise invalid_parameter_value using message = 'job arguments must be a JSON object';
        elsif _args @? 'strict $.**{65}' then
            raise program_limit_exceeded using message = 'job arguments are limited to 64 levels';
        end if;
        _line := coalesce(_kind.defaults, '{}') || _args;
        if octet_length(_line) > 1048576 then
            raise program_limit_exceeded using message = 'job arguments are limited to 1 MiB';
        end if;
        _lines := array_append(_lines, _line);
    end loop;
    if cardinality(_lines) = 0 then
        return '{}';
    end if;

    _route := coalesce(_kind.route, jsonb_build_object('name', name, 'queue', 'default', 'priority', 0))
        || jsonb_strip_nulls(jsonb_build_object('queue', queue, 'priority', priority));
    if _route ?| '{unique_ignores, limit_ignores, tags}' then
        return postbox.enqueue_routed(
            jsonb_build_array(_route), array_fill(1, array[cardinality(_lines)]), _lines, null, null, null,
            postbox.now() + greatest(delay, interval '0'));
    end if;
    return postbox.enqueue_plain(
        _route ->> 'name', _route ->> 'queue', (_route ->> 'priority')::int, null,
        greatest(extract(epoch from delay), 0), null, array_to_string(_lines, E'\n'));
end $$;

create or replace function postbox.dispatch(
    name text, args jsonb default '{}', queue text default null, priority int default null, delay interval default null
) returns bigint language sql as $$
    select (postbox.dispatch_many(name, array[args], queue, priority, delay))[1]
$$;
