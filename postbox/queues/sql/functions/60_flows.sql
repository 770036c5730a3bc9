-- Chains and batches. A flow counts its members as they end, and everything else follows from the
-- counts. A chain's current step is the number of its members that have succeeded.
-- Each function takes a set of flows, whose roots the caller has locked.

-- Also takes in what handlers have added, which must come before their own endings.
create or replace function postbox.lock_roots(_flows bigint[]) returns void language plpgsql as $$
declare
    _roots bigint[] := array(select root from postbox.flows where id = any(_flows));
begin
    perform from postbox.flows where id = any(_roots) order by id for update;
    if exists (select from postbox.additions where root = any(_roots)) then
        perform postbox.apply_additions(_roots);
    end if;
end $$;

-- The one way in which endings reach flows. A null _state only has the flows looked at again.
create or replace function postbox.count_endings(_flows bigint[], _steps int[], _state text)
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _states text[] := array_fill(_state, array[cardinality(_flows)]);
    _deepest int := (select max(depth) from postbox.flows where id = any(_flows));
    _counted bigint[];
    _met_failure bigint[];
    _to_halt bigint[];
begin
    perform postbox.lock_roots(_flows);
    _steps := coalesce(_steps, array_fill(0, array[cardinality(_flows)]));
    -- Deepest first: a flow moves on only once all that ended below it has been counted.
    for _depth in reverse coalesce(_deepest, -1)..0 loop
        with ended as (
            select flow,
                count(*) filter (where step >= 0 and state = 'succeeded') as succeeded,
                count(*) filter (where step >= 0 and state = 'failed') as failed,
                count(*) filter (where step >= 0 and state = 'cancelled') as cancelled,
                count(*) filter (where step = -1) as callbacks,
                bool_or(step >= 0 and state in ('failed', 'failing')) as met_failure
            from unnest(_flows, _steps, _states) ending (flow, step, state) group by flow
        ), counted as (
            update postbox.flows f set
                succeeded = f.succeeded + ended.succeeded,
                failed = f.failed + ended.failed,
                cancelled = f.cancelled + ended.cancelled,
                callbacks_open = f.callbacks_open - ended.callbacks
            from ended where f.id between ended.flow and ended.flow and f.depth = _depth
            returning f.id, f.allow_failures, f.halted_by, ended.met_failure
        )
        select array_agg(id),
            array_agg(id) filter (where met_failure),
            array_agg(id) filter (where met_failure and not allow_failures and halted_by is null)
        into _counted, _met_failure, _to_halt
        from counted;
        perform postbox.call_back(_met_failure, 'catch');
        perform postbox.halt(_to_halt, 'member');

        select _flows || array_agg(parent), _steps || array_agg(step), _states || array_agg(outcome)
        into _flows, _steps, _states
        from (
            select parent, step, outcome from postbox.advance(_counted)
            union all
            -- One that is bound to fail says so now, though it is counted only when it has settled.
            select parent, step, 'failing' from postbox.flows
            where id = any(_met_failure) and not allow_failures
        ) reports
        where parent is not null;
    end loop;
end $$;

-- Adds each outcome to the counts of the flow beside it. A _sign of -1 takes them back.
create or replace function postbox.tally(_flows bigint[], _outcomes text[], _sign int default 1)
returns void language plpgsql as $$
begin
    update postbox.flows f set
        succeeded = f.succeeded + _sign * ended.succeeded,
        failed = f.failed + _sign * ended.failed,
        cancelled = f.cancelled + _sign * ended.cancelled
    from (
        select flow,
            count(*) filter (where outcome = 'succeeded') as succeeded,
            count(*) filter (where outcome = 'failed') as failed,
            count(*) filter (where outcome = 'cancelled') as cancelled
        from unnest(_flows, _outcomes) ending (flow, outcome) group by flow
    ) ended
    where f.id between ended.flow and ended.flow;
end $$;

-- Advances nested flows, and counts those that end in their parents. Returns these parents.
create or replace function postbox.advance_nested(_nested bigint[])
returns bigint[] language plpgsql as $$
declare
    _parents bigint[];
    _outcomes text[];
begin
    select array_agg(parent), array_agg(outcome) into _parents, _outcomes
    from postbox.advance(_nested);
    perform postbox.tally(_parents, _outcomes);
    return _parents;
end $$;

-- Starts the waiting members at one step of each flow. Returns the flows in which a nested flow
-- ended at once, or null.
create or replace function postbox.start_steps(_flows bigint[], _steps int[])
returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _track record;
    _nested bigint[];
    _batches bigint[];
begin
    if _flows is null then
        return null;
    end if;
    for _track in
        with started as (
            update postbox.live set ready_at = _now
            where ready_at = 'infinity' and awaits is null and id = any(array(
                select member.id from unnest(_flows, _steps) s (flow, step), lateral (
                    select id from postbox.live where flow = s.flow and step = s.step offset 0
                ) member))
            returning queue, case when limit_key is null then name end as name, priority
        )
        select distinct * from started
    loop
        perform postbox.wake(_track.queue, _track.name, _track.priority);
    end loop;
    perform postbox.await_turns(_flows, _steps, _now);

    with started as (
        update postbox.flows set state = 'running', started_at = _now
        where state = 'waiting' and id = any(array(
            select member.id from unnest(_flows, _steps) s (flow, step), lateral (
                select id from postbox.flows where parent = s.flow and step = s.step offset 0
            ) member))
        returning id, kind
    )
    select array_agg(id), array_agg(id) filter (where kind = 'batch') into _nested, _batches
    from started;
    if _nested is null then
        return null;
    end if;
    perform postbox.start_steps(_batches, array_fill(0, array[cardinality(_batches)]))
    where _batches is not null;
    return postbox.advance_nested(_nested);
end $$;

-- Cancels the members that have not started, at every depth.
create or replace function postbox.halt(_ids bigint[], _by text) returns void language plpgsql as $$
declare
    _ended record;
    _nested bigint[];
begin
    if _ids is null then
        return;
    end if;
    update postbox.flows
    set halted_by = case when _by = 'operator' then _by else coalesce(halted_by, _by) end
    where id = any(_ids);
    _ended := postbox.set_aside(
        array(
            select id from postbox.live
            where flow = any(_ids) and step >= 0 and started_at is null for update),
        'cancelled', 'its flow was stopped', _by_flow => true);
    perform postbox.tally(
        _ended.flows, array_fill('cancelled'::text, array[cardinality(_ended.ids)]));

    select array_agg(id) into _nested from postbox.flows
    where parent = any(_ids) and state in ('waiting', 'running');
    if _nested is not null then
        perform postbox.halt(_nested, 'parent');
        perform postbox.advance_nested(_nested);
    end if;
end $$;

-- Queues callbacks and strikes them from their flows, so that they can never be queued again.
create or replace function postbox.call_back(_ids bigint[], _which text)
returns void language plpgsql as $$
declare
    _routes jsonb;
    _lines text[];
begin
    if _ids is null then
        return;
    end if;
    select array_agg(id),
        jsonb_agg(callbacks #> array[_which, 'route']),
        array_agg(callbacks #>> array[_which, 'args'])
    into _ids, _routes, _lines
    from postbox.flows where id = any(_ids) and callbacks ? _which and started_at is not null;
    if _ids is null then
        return;
    end if;
    update postbox.flows set callbacks = callbacks - _which, callbacks_open = callbacks_open + 1
    where id = any(_ids);
    perform postbox.enqueue_routed(
        _routes, array(select generate_series(1, cardinality(_ids))), _lines, postbox.now(),
        _flow_of => _ids, _step_of => array_fill(-1, array[cardinality(_ids)]));
end $$;

-- How a flow ends, once all its members have.
create or replace function postbox.outcome(_flow postbox.flows)
returns text language sql immutable as $$
    select case
        when _flow.failed > 0 and not _flow.allow_failures then 'failed'
        when _flow.halted_by = 'operator' or _flow.started_at is null then 'cancelled'
        when _flow.cancelled > 0 and (_flow.halted_by is not null or not _flow.allow_failures)
            then 'cancelled'
        else 'succeeded'
    end
$$;

-- Does what the flows' counts call for. Returns the outcomes that parents have yet to count.
create or replace function postbox.advance(_ids bigint[])
returns table (parent bigint, step int, outcome text) language plpgsql as $$
#variable_conflict use_column
declare
    _moving bigint[] := _ids;
    _chains bigint[];
    _steps int[];
    _broken bigint[];  -- chains whose current step was cancelled
    _ended bigint[];
    _with_callbacks bigint[];
    _all_succeeded bigint[];
    _callers bigint[];
begin
    while _moving is not null loop
        select array_agg(id) filter (where not broken),
            array_agg(succeeded) filter (where not broken),
            array_agg(id) filter (where broken)
        into _chains, _steps, _broken
        from (
            select id, succeeded,
                cancelled > 0
                and not exists (select from postbox.live where flow = f.id and step = f.succeeded)
                and not exists (
                    select from postbox.flows
                    where parent = f.id and step = f.succeeded and reported is null
                ) as broken
            from postbox.flows f
            where id = any(_moving) and kind = 'chain' and state = 'running' and halted_by is null
                and succeeded < total
            offset 0
        ) chains;
        perform postbox.halt(_broken, 'member');
        _moving := postbox.start_steps(_chains, _steps);
    end loop;

    select array_agg(id),
        array_agg(id) filter (where callbacks <> '{}'),
        array_agg(id) filter (
            where callbacks <> '{}' and succeeded = total and halted_by is distinct from 'operator')
    into _ended, _with_callbacks, _all_succeeded
    from postbox.flows
    where id = any(_ids) and succeeded + failed + cancelled >= total
        and (state = 'running' or state = 'waiting' and halted_by is not null);
    if _ended is null then
        return;
    end if;
    perform postbox.call_back(_all_succeeded, 'then');
    perform postbox.call_back(_with_callbacks, 'finally');

    return query
    select parent, step, postbox.outcome(f) from postbox.flows f
    where id = any(_ended) and callbacks_open = 0 and reported is null and depth > 0;
    with finished as (
        update postbox.flows f set
            state = postbox.outcome(f),
            finished_at = postbox.now(),
            reported = coalesce(reported, postbox.outcome(f))
        where id = any(_ended) and callbacks_open = 0
        returning awaited_by
    )
    select array_agg(awaited_by) into _callers from finished where awaited_by is not null;
    if _callers is not null then
        perform postbox.announce_news(_callers);
    end if;
end $$;
