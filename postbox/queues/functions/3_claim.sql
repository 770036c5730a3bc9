-- A track is one priority of one lane: a range of the claim index. The entry points pin the planner to that index,
-- since a queue's statistics are wrong most of the time.

-- The first unclaimed job of every track, read from the index's head.
create or replace function postbox.survey()
returns table (lane bigint, priority int, queue text, name text, keyed boolean, crashes int, ready_at timestamptz, id bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
begin
    return query
    with recursive heads as (
        (select j.lane, j.priority, j.queue, j.name, j.limit_key is not null, coalesce(j.crashes, 0), j.ready_at, j.id
        from postbox.live j where j.process is null order by j.lane, j.priority, j.ready_at, j.id limit 1)
        union all
        select later.* from heads, lateral (
            select j.lane, j.priority, j.queue, j.name, j.limit_key is not null, coalesce(j.crashes, 0), j.ready_at, j.id
            from postbox.live j where j.process is null and (j.lane, j.priority) > (heads.lane, heads.priority)
            order by j.lane, j.priority, j.ready_at, j.id limit 1
        ) later
    )
    select * from heads where heads.ready_at < 'infinity';
end $$;

-- Every claim holds this lock shared. Whoever takes a process's jobs away holds it alone.
create or replace function postbox.check_claimant(_process bigint, _epoch int) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(_process);
    if not exists (select from postbox.processes where id = _process and epoch = _epoch and not dead) then
        raise object_not_in_prerequisite_state using message = 'this process has lost its lease';
    end if;
end $$;

-- Claims up to _calls handler calls from one track, or from one key of it. A last chunk that is not full stays until
-- its oldest job has waited _wait.
create or replace function postbox.take(
    _process bigint, _lane bigint, _priority int, _key text, _from_at timestamptz, _from_id bigint,
    _calls int, _chunk int, _wait interval
) returns postbox.claimed language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _most int := _calls * _chunk;
    _rows tid[];
    _full int;
    _claimed postbox.claimed;
begin
    if _key is null then
        _rows := array(
            select ctid from postbox.live
            where lane = _lane and priority = _priority and (ready_at, id) >= (_from_at, _from_id) and ready_at <= _now
                and process is null
            order by ready_at, id limit _most for update skip locked);
    else
        -- A range rather than an equality, so that only the index by key gives this order.
        _rows := array(
            select ctid from postbox.live
            where lane = _lane and priority = _priority and limit_key between _key and _key and ready_at <= _now
                and process is null
            order by limit_key, ready_at, id limit _most for update skip locked);
    end if;

    _full := cardinality(_rows) - cardinality(_rows) % _chunk;
    if _full < cardinality(_rows) then
        select ready_at + _wait, id into _claimed.next_at, _claimed.next_id
        from postbox.live where ctid = _rows[_full + 1] and ready_at + _wait > _now;
        if found then
            _rows := _rows[:_full];
        end if;
    end if;

    if _rows <> '{}' then
        with taken as (
            update postbox.live
            set process = _process, started_at = _now, unique_key = case when frees_key then null else unique_key end
            where ctid = any(_rows) returning id, ready_at, failures, args, flow
        )
        select array_agg(id), string_agg(args, E'\n'), case when max(failures) > 0 then array_agg(failures) end,
            date_part('epoch', sum(_now - ready_at)), max(ready_at), count(flow) > 0
        into _claimed.ids, _claimed.args, _claimed.failures, _claimed.waited, _claimed.last_at, _claimed.in_flows
        from (select * from taken order by ready_at, id) in_order;
    end if;

    if _key is null and _claimed.next_at is null then
        -- What is due but locked belongs to someone else; the next survey finds it if they let go.
        if cardinality(_rows) < _most then
            select _now, 9223372036854775807 into _from_at, _from_id;
        else
            select _claimed.last_at, _claimed.ids[_most] into _from_at, _from_id;
        end if;
        select ready_at, id into _claimed.next_at, _claimed.next_id from postbox.live
        where lane = _lane and priority = _priority and (ready_at, id) > (_from_at, _from_id) and ready_at < 'infinity'
            and process is null
        order by ready_at, id limit 1;
    end if;
    _claimed.started_at := _now;
    return _claimed;
end $$;

-- Fills _calls slots from tracks without limits, in the order given.
create or replace function postbox.claim(
    _process bigint, _epoch int, _calls int, _queues text[], _lanes bigint[], _priorities int[],
    _from_at timestamptz[], _from_id bigint[]
) returns setof postbox.claimed language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set random_page_cost = 0.1 set work_mem = '32MB' as $$
declare
    _claimed postbox.claimed;
begin
    perform postbox.check_claimant(_process, _epoch);
    for n in 1..cardinality(_lanes) loop
        exit when _calls = 0;
        if exists (select from postbox.queues where name = _queues[n] and paused) then
            _claimed := null;
        else
            _claimed := postbox.take(_process, _lanes[n], _priorities[n], null, _from_at[n], _from_id[n], _calls, 1, null);
        end if;
        _claimed.track := n;
        _calls := _calls - coalesce(cardinality(_claimed.ids), 0);
        return next _claimed;
    end loop;
end $$;

-- The least that these limits allow for a key, with the one that allows it. Locks them.
create or replace function postbox.tightest(_names text[], _key text, out free int, out opens_at timestamptz, out name text)
language plpgsql as $$
begin
    perform postbox.lock_limits(_names, _key);
    select allowed.free, allowed.opens_at, asked.name into free, opens_at, name
    from unnest(_names) asked (name), postbox.allowance(asked.name, _key, null, 1, true) allowed
    order by 1, 2 desc nulls last limit 1;
end $$;

-- Claims from one track that has limits or chunks. Nothing is charged unless every limit agrees. With _keyed_limits,
-- keys take turns from _after_key on: a row for each key served, then one without ids that says where to go on.
create or replace function postbox.claim_limited(
    _process bigint, _epoch int, _calls int, _queue text, _lane bigint, _priority int, _from_at timestamptz,
    _from_id bigint, _chunk int, _wait float8, _limits text[], _keyed_limits text[], _after_key text
) returns setof postbox.claimed language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set random_page_cost = 0.1 set work_mem = '32MB' as $$
declare
    _now timestamptz := postbox.now();
    _allowed record;
    _claimed postbox.claimed;
    _rest postbox.claimed;
    _head_at timestamptz;
    _holders bigint[] := '{}';
    _made int := 0;
    _turn int;
begin
    perform postbox.check_claimant(_process, _epoch);
    _rest.started_at := _now;
    if exists (select from postbox.queues where name = _queue and paused) then
        return next _rest;
        return;
    end if;
    if _limits <> '{}' then
        _allowed := postbox.tightest(_limits, '');
        if _allowed.free = 0 then
            select _allowed.name, _allowed.opens_at into _rest.refused_by, _rest.next_at;
            return next _rest;
            return;
        end if;
        _calls := least(_calls, _allowed.free);
    end if;

    for visit in 1..case when _keyed_limits = '{}' then 1 else 200 end loop
        _turn := _calls - _made;
        if _keyed_limits <> '{}' then
            select limit_key, ready_at into _rest.next_key, _head_at from postbox.live
            where lane = _lane and priority = _priority and limit_key > coalesce(_rest.next_key, _after_key) and process is null
            order by limit_key, ready_at, id limit 1;
            exit when not found;
            if _head_at > _now then
                _rest.next_at := least(_rest.next_at, nullif(_head_at, 'infinity'));
                continue;
            end if;
            _allowed := postbox.tightest(_keyed_limits, _rest.next_key);
            if _allowed.free = 0 then
                _rest.next_at := least(_rest.next_at, _allowed.opens_at);
                continue;
            end if;
            _turn := least(_turn, _allowed.free, 20);
        end if;

        _claimed := postbox.take(
            _process, _lane, _priority, _rest.next_key, _from_at, _from_id, _turn, _chunk, make_interval(secs => _wait));
        _rest.next_at := least(_rest.next_at, _claimed.next_at);
        _rest.next_id := _claimed.next_id;
        continue when _claimed.ids is null;
        -- A chunk's first job stands for its call.
        _holders := _holders || array(select _claimed.ids[n] from generate_series(1, cardinality(_claimed.ids), _chunk) n);
        perform postbox.charge(name, _rest.next_key, null, cardinality(_holders) - _made, _holders[_made + 1:])
        from unnest(_keyed_limits) name;
        _made := cardinality(_holders);
        return next _claimed;
        exit when _made = _calls;
    end loop;

    perform postbox.charge(name, '', null, _made, _holders) from unnest(_limits) name where _made > 0;
    return next _rest;
end $$;

-- Gives keys to jobs that were queued before their name had a keyed limit.
create or replace function postbox.add_keys(_lane bigint, _ignored text[]) returns void language sql as $$
    update postbox.live
    set limit_key = postbox.limit_key(args, _ignored), lane = postbox.lane(queue, name, true, crashes)
    where ctid = any(array(
        select ctid from postbox.live where lane = _lane and process is null limit 5000 for update skip locked))
$$;

-- Leases jobs to a worker outside any process of ours. Each lease is a row of postbox.processes, under the next of
-- _leases, so that it is fenced and reaped like any other claim.
create or replace function postbox.lease_remote(_lanes bigint[], _leases bigint[], _holder text, _seconds float8)
returns table (lease bigint, id bigint, expires_at timestamptz, name text, args text) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
    _track record;
    _claimed postbox.claimed;
    _given int := 0;
    _now timestamptz := postbox.now();
begin
    if exists (select from postbox.processes p where remote and p.expires_at < _now) then
        perform postbox.reap(1e9);
    end if;
    for _track in
        with recursive heads as (
            select head.* from unnest(_lanes) asked, lateral (
                select j.lane, j.priority, j.ready_at, j.id, j.queue, j.name from postbox.live j
                where j.lane = asked and j.process is null order by j.lane, j.priority, j.ready_at, j.id limit 1) head
            union all
            select later.* from heads, lateral (
                select j.lane, j.priority, j.ready_at, j.id, j.queue, j.name from postbox.live j
                where j.lane = heads.lane and j.priority > heads.priority and j.process is null
                order by j.lane, j.priority, j.ready_at, j.id limit 1) later
        )
        select * from heads where not exists (select from postbox.queues q where q.name = heads.queue and paused)
        order by priority desc, ready_at
    loop
        while _given < cardinality(_leases) loop
            lease := _leases[_given + 1];
            _claimed := postbox.take(lease, _track.lane, _track.priority, null, _track.ready_at, _track.id, 1, 1, null);
            exit when _claimed.ids is null;
            select _claimed.ids[1], _claimed.started_at + make_interval(secs => _seconds), _track.name, _claimed.args
            into id, expires_at, name, args;
            insert into postbox.processes (id, remote, host, expires_at, job) values (lease, true, _holder, expires_at, id);
            _given := _given + 1;
            return next;
        end loop;
    end loop;
end $$;
