-- Claiming from a track that has limits or chunks.

-- Keys take turns from after_key on. Returns what it took, and then a row without ids that says
-- where to go on: next_key is null at the end of a round.
create or replace function postbox.claim_keys(_process bigint, _asked postbox.claim_request)
returns setof postbox.claimed language plpgsql as $$
declare
    _keys_in_one_claim constant int := 1000;
    _calls_in_one_turn constant int := 20;
    _now timestamptz := postbox.now();
    _due timestamptz := least(_now, _asked.older_than);
    _wait interval := make_interval(secs => _asked.chunk_wait);
    _limits postbox.limits[] := array(
        select l from postbox.limits l where name = any(_asked.keyed_limits));
    _calls_left int := _asked.calls;
    _visited int := 0;
    _key record;
    _jobs int;
    _whole int;  -- jobs in full chunks
    _keys text[] := '{}';
    _counts int[] := '{}';
    _rows tid[];
    _rest postbox.claimed;
begin
    for _key in
        with recursive heads as (
            (
                select limit_key as key, ready_at from postbox.live
                where lane = _asked.lane and priority = _asked.priority and process is null
                    and limit_key > _asked.after_key
                order by limit_key, ready_at, id limit 1
            )
            union all
            select later.* from heads, lateral (
                select limit_key, ready_at from postbox.live
                where lane = _asked.lane and priority = _asked.priority and process is null
                    and limit_key > heads.key
                order by limit_key, ready_at, id limit 1
            ) later
        )
        select heads.key, heads.ready_at, allowed.opens_at,
            case allowed.jobs when 0 then '{}' when 1 then array[heads.ready_at] else array(
                -- A range rather than an equality, so that only the index by key gives this order.
                select ready_at from postbox.live
                where lane = _asked.lane and priority = _asked.priority and process is null
                    and limit_key between heads.key and heads.key and ready_at <= _due
                order by limit_key, ready_at, id limit allowed.jobs
            ) end as due_since
        from heads, lateral (
            select
                case when heads.ready_at > _due then 0
                    else least(min(a.free), _calls_in_one_turn) * _asked.chunk end as jobs,
                max(a.opens_at) filter (where a.free = 0) as opens_at
            from (
                select l, (
                    select u from postbox.limit_use u where u.name = l.name and u.key = heads.key
                ) as use
                from unnest(_limits) l where heads.ready_at <= _due offset 0
            ) keyed, postbox.allowances(keyed.l, keyed.use, null, 1, _now) a
        ) allowed
    loop
        _visited := _visited + 1;
        _jobs := least(cardinality(_key.due_since), _calls_left * _asked.chunk);
        _whole := _jobs - _jobs % _asked.chunk;
        if _jobs = 0 then
            _rest.next_at := least(
                _rest.next_at,
                case when _key.ready_at > _due then _key.ready_at else _key.opens_at end);
        elsif _whole < _jobs and _key.due_since[_whole + 1] + _wait > _now then
            _rest.next_at := least(_rest.next_at, _key.due_since[_whole + 1] + _wait);
            _jobs := _whole;
        end if;
        if _jobs > 0 then
            _keys := array_append(_keys, _key.key);
            _counts := array_append(_counts, _jobs);
            _calls_left := _calls_left - (_jobs + _asked.chunk - 1) / _asked.chunk;
        end if;
        if _calls_left = 0 or _visited = _keys_in_one_claim then
            _rest.next_key := _key.key;
            exit;
        end if;
    end loop;

    _rows := array(
        select job.place from unnest(_keys, _counts) turn (key, jobs), lateral (
            select ctid as place from postbox.live
            where lane = _asked.lane and priority = _asked.priority and process is null
                and limit_key between turn.key and turn.key and ready_at <= _due
            order by limit_key, ready_at, id limit turn.jobs for update skip locked
        ) job);
    return query
    select 1, b.ids, b.args, b.earlier_runs, b.keys, b.in_flows, _now, b.waited, b.first_at,
        b.last_at, null::timestamptz, null::bigint, null::text, null::text
    from postbox.take(_process, _rows, _now, _by_key => _asked.chunk > 1) b;
    _rest.started_at := _now;
    _rest.next_at := nullif(_rest.next_at, 'infinity');
    return next _rest;
end $$;

-- Takes what every limit of the track allows, and charges them. The last row says where to go on.
create or replace function postbox.claim_limited(_process bigint, _epoch int, _request json)
returns setof postbox.claimed language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off set random_page_cost = 0.1 set work_mem = '32MB' as $$
declare
    _asked postbox.claim_request := json_populate_record(null::postbox.claim_request, _request);
    _tightest record;
    _claimed postbox.claimed;
    _batches postbox.claimed[];
    _holders bigint[];
    _keys text[];
begin
    perform postbox.check_claimant(_process, _epoch);
    _claimed.started_at := postbox.now();
    if exists (select from postbox.queues where name = _asked.queue and paused) then
        return next _claimed;
        return;
    end if;

    perform postbox.lock_limits(_asked.limits || _asked.keyed_limits);
    select name, free, opens_at into _tightest from postbox.allowances_of(_asked.limits, '')
    order by free, opens_at desc nulls last limit 1;
    if _tightest.free = 0 then
        _claimed.refused_by := _tightest.name;
        _claimed.next_at := _tightest.opens_at;
        return next _claimed;
        return;
    end if;
    _asked.calls := least(_asked.calls, _tightest.free);

    if _asked.keyed_limits = '{}' then
        _batches := array(
            select batch from postbox.claim_tracks(
                _process, _asked.calls, array[_asked.queue], array[_asked.lane],
                array[_asked.priority], array[_asked.from_at], array[_asked.from_id],
                _asked.chunk, _asked.chunk_wait) batch);
    else
        _batches := array(select batch from postbox.claim_keys(_process, _asked) batch);
    end if;

    -- A chunk's first job stands for its call.
    select array_agg(job.id), array_agg(job.key) into _holders, _keys
    from unnest(_batches) batch, unnest(batch.ids, batch.keys) with ordinality job (id, key, n)
    where (job.n - 1) % _asked.chunk = 0;
    if _holders is not null then
        perform postbox.charge(name, _keys, _holders) from unnest(_asked.keyed_limits) name;
        perform postbox.charge(name, array_fill(''::text, array[cardinality(_holders)]), _holders)
        from unnest(_asked.limits) name;
    end if;
    foreach _claimed in array _batches loop
        _claimed.keys := null;
        return next _claimed;
    end loop;
end $$;
