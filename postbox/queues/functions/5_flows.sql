-- A flow counts its members as they end, and everything else follows from the counts. A chain's current step is the
-- number of its members that have succeeded. Callers hold the lock on the flow's root.

create or replace function postbox.lock_roots(_flows bigint[]) returns void language plpgsql as $$
begin
    perform from postbox.flows where id = any(array(select root from postbox.flows where id = any(_flows)))
    order by id for update;
end $$;

-- The one way in which endings reach flows. A null _state only has the flows looked at again.
create or replace function postbox.count_endings(_flows bigint[], _steps int[], _state text)
returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
    _states text[] := array_fill(_state, array[coalesce(cardinality(_flows), 0)]);
    _flow record;
    _counted postbox.flows;
    _outcome text;
begin
    perform postbox.lock_roots(_flows);
    _steps := coalesce(_steps, array_fill(0, array[cardinality(_states)]));
    -- Deepest first: a flow moves on only once all that ended below it has been counted.
    for _depth in reverse coalesce((select max(depth) from postbox.flows where id = any(_flows)), -1)..0 loop
        for _flow in
            select counted.*, f.parent, f.step
            from (
                select flow,
                    count(*) filter (where step >= 0 and state = 'succeeded') as succeeded,
                    count(*) filter (where step >= 0 and state = 'failed') as failed,
                    count(*) filter (where step >= 0 and state = 'cancelled') as cancelled,
                    count(*) filter (where step = -1) as callbacks,
                    bool_or(step >= 0 and state in ('failed', 'failing')) as met_failure
                from unnest(_flows, _steps, _states) e (flow, step, state) group by flow
            ) counted, lateral (select parent, step from postbox.flows where id = flow and depth = _depth limit 1) f
        loop
            update postbox.flows set
                succeeded = succeeded + _flow.succeeded, failed = failed + _flow.failed,
                cancelled = cancelled + _flow.cancelled, callbacks_open = callbacks_open - _flow.callbacks
            where id = _flow.flow returning * into _counted;
            if _flow.met_failure then
                perform postbox.call_back(_counted, 'catch');
                if not _counted.allow_failures and _counted.halted_by is null then
                    perform postbox.halt(_flow.flow, 'member');
                end if;
            end if;
            -- A flow that is bound to fail tells its parent now, though it is counted only when it has settled.
            _outcome := coalesce(
                postbox.advance(_flow.flow), case when _flow.met_failure and not _counted.allow_failures then 'failing' end);
            if _outcome is not null and _flow.parent is not null then
                _flows := array_append(_flows, _flow.parent);
                _steps := array_append(_steps, _flow.step);
                _states := array_append(_states, _outcome);
            end if;
        end loop;
    end loop;
end $$;

create or replace function postbox.tally(_flow bigint, _outcomes text[], _sign int default 1) returns void language sql as $$
    update postbox.flows set
        succeeded = succeeded + _sign * cardinality(array_positions(_outcomes, 'succeeded')),
        failed = failed + _sign * cardinality(array_positions(_outcomes, 'failed')),
        cancelled = cancelled + _sign * cardinality(array_positions(_outcomes, 'cancelled'))
    where id = _flow and _outcomes && '{succeeded, failed, cancelled}'
$$;

-- Starts the waiting members at one step. Returns whether a nested flow ended at once.
create or replace function postbox.start_step(_flow bigint, _step int) returns boolean language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _nested postbox.flows;
    _outcomes text[] := '{}';
    _track record;
begin
    for _track in
        with started as (
            update postbox.live set ready_at = _now where flow = _flow and step = _step and ready_at = 'infinity'
            returning queue, case when limit_key is null then name end as name, priority
        )
        select distinct * from started
    loop
        perform postbox.wake(_track.queue, _track.name, _track.priority);
    end loop;
    for _nested in
        update postbox.flows set state = 'running', started_at = _now
        where parent = _flow and step = _step and state = 'waiting' returning *
    loop
        if _nested.kind = 'batch' then
            perform postbox.start_step(_nested.id, 0);
        end if;
        _outcomes := array_append(_outcomes, postbox.advance(_nested.id));
    end loop;
    perform postbox.tally(_flow, _outcomes);
    return _outcomes && '{succeeded, failed, cancelled}';
end $$;

-- Cancels the members that have not started, at every depth.
create or replace function postbox.halt(_flow bigint, _by text) returns void language plpgsql as $$
declare
    _outcomes text[];
    _nested bigint;
begin
    update postbox.flows set halted_by = case when _by = 'operator' then _by else coalesce(halted_by, _by) end
    where id = _flow;
    _outcomes := array(
        select 'cancelled' from postbox.set_aside(
            array(select id from postbox.live where flow = _flow and step >= 0 and started_at is null for update),
            'cancelled', true, format('its flow %s was stopped', _flow)));
    for _nested in select id from postbox.flows where parent = _flow and state in ('waiting', 'running') loop
        perform postbox.halt(_nested, 'parent');
        _outcomes := array_append(_outcomes, postbox.advance(_nested));
    end loop;
    perform postbox.tally(_flow, _outcomes);
end $$;

-- Queues a callback and strikes it from the flow, so that it can never be queued again.
create or replace function postbox.call_back(_flow postbox.flows, _which text) returns void language plpgsql as $$
begin
    if _flow.callbacks ? _which and _flow.started_at is not null then
        update postbox.flows set callbacks = callbacks - _which, callbacks_open = callbacks_open + 1 where id = _flow.id;
        perform postbox.enqueue_routed(
            jsonb_build_array(_flow.callbacks #> array[_which, 'route']), '{1}',
            array[_flow.callbacks #>> array[_which, 'args']], array[_flow.id], '{-1}', null, postbox.now());
    end if;
end $$;

-- Does what a flow's counts call for. Returns its outcome if its parent has yet to count that.
create or replace function postbox.advance(_id bigint) returns text language plpgsql as $$
declare
    _flow postbox.flows;
    _outcome text;
begin
    loop
        select * into _flow from postbox.flows where id = _id;
        exit when _flow.state <> 'running' or _flow.halted_by is not null;
        if _flow.kind = 'batch' or _flow.succeeded = _flow.total then
            exit;
        elsif _flow.cancelled > 0
            and not exists (select from postbox.live where flow = _id and step = _flow.succeeded)
            and not exists (select from postbox.flows where parent = _id and step = _flow.succeeded and reported is null)
        then
            perform postbox.halt(_id, 'member');
        elsif not postbox.start_step(_id, _flow.succeeded) then
            exit;
        end if;
    end loop;
    if _flow.state <> 'running' and (_flow.state <> 'waiting' or _flow.halted_by is null) then
        return null;
    end if;

    if _flow.succeeded + _flow.failed + _flow.cancelled < _flow.total then
        return null;
    end if;
    if _flow.succeeded = _flow.total and _flow.halted_by is distinct from 'operator' then
        perform postbox.call_back(_flow, 'then');
    end if;
    perform postbox.call_back(_flow, 'finally');

    _outcome := case
        when _flow.failed > 0 and not _flow.allow_failures then 'failed'
        when _flow.halted_by = 'operator' or _flow.started_at is null then 'cancelled'
        when _flow.cancelled > 0 and (_flow.halted_by is not null or not _flow.allow_failures) then 'cancelled'
        else 'succeeded' end;
    update postbox.flows set state = _outcome, finished_at = postbox.now(), reported = coalesce(reported, _outcome)
    where id = _id and callbacks_open = 0;
    return case when found and _flow.reported is null then _outcome end;
end $$;

-- Adds members for a running job: to its nearest batch, or else at the end of its chain.
create or replace function postbox.add_members(_job bigint, _count int, out flow bigint, out kind text, out first_step int)
language plpgsql as $$
declare
    _member postbox.live;
begin
    select * into _member from postbox.live where id = _job;
    if _member.flow is null then
        raise invalid_parameter_value using message = format('job %s is in no chain or batch', _job);
    elsif _member.step < 0 then
        raise invalid_parameter_value using message = format('flow %s has settled: a callback cannot add to it', _member.flow);
    end if;
    perform postbox.lock_roots(array[_member.flow]);
    with recursive above as (
        select f.id, f.parent, f.kind, f.depth from postbox.flows f where f.id = _member.flow
        union all select f.id, f.parent, f.kind, f.depth from postbox.flows f join above on f.id = above.parent
    )
    select id into flow from above order by above.kind, depth desc limit 1;
    update postbox.flows f set total = total + _count where id = flow and total + _count <= 1000000
    returning f.kind, total - _count into kind, first_step;
    if not found then
        raise program_limit_exceeded using message = 'a flow is limited to 1,000,000 members';
    end if;
end $$;
