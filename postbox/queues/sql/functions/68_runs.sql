-- Flows that a job runs and waits for. A single job is run as a chain of one.

-- A job and those that wait for it, nearest first.
create or replace function postbox.callers(_job bigint) returns bigint[] language plpgsql as $$
declare
    _callers bigint[] := '{}';
begin
    while _job is not null loop
        _callers := _callers || _job;
        _job := (
            select awaited_by from postbox.flows where id = (
                select root from postbox.flows where id = (
                    select flow from postbox.live where id = _job)));
    end loop;
    return _callers;
end $$;

-- Queues a flow and stores the step that waits for it, unless that step waits already. Returns the
-- step, or null if the claim is gone.
create or replace function postbox.start_run(_step postbox.new_step, _plan jsonb, _lines text)
returns json language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    _run postbox.steps;
    _flow bigint;
begin
    if not postbox.hold_claim(_step) then
        return null;
    end if;
    -- Cancelling goes down through runs by recursion.
    if cardinality(postbox.callers(_step.job)) > 32 then
        raise program_limit_exceeded using message = 'ctx.run may be nested 32 deep at most';
    end if;
    delete from postbox.steps
    where job = _step.job and ordinal = _step.ordinal and error is not null;
    _run := postbox.begin_wait(_step, null);
    if _run.flow is null then
        perform postbox.refuse_own_lines(_plan, _lines, postbox.callers(_step.job));
        _flow := (postbox.enqueue(_plan, _lines))[1];
        update postbox.flows set awaited_by = _step.job where id = _flow;
        update postbox.steps set flow = _flow where job = _step.job and ordinal = _step.ordinal
        returning * into _run;
    end if;
    return postbox.step_json(_run);
end $$;

-- The results of a flow's jobs in order, or why it did not succeed. Both are null until it ends.
create or replace function postbox.take_outcome(_flow bigint, out results text, out error text)
language plpgsql as $$
declare
    _state text;
begin
    update postbox.flows set awaited_by = null where id = _flow and finished_at is not null
    returning state into _state;
    if _state = 'succeeded' then
        with recursive below as (
            select _flow as id, '{}'::bigint[] as path
            union all
            select f.id, path || array[f.step, f.id] from below, lateral (
                select id, step from postbox.flows where parent = below.id offset 0
            ) f
        )
        select coalesce(json_agg(h.result order by path || array[h.step, h.id]), '[]') into results
        from below, lateral (
            select id, step, result from postbox.history where flow = below.id and step >= 0
            offset 0
        ) h;
    elsif _state is not null then
        select s.error into error from postbox.stopped s
        where flow = any(array(select id from postbox.flows where root = _flow)) and step >= 0
        order by state = 'failed' desc, by_flow, finished_at, id limit 1;
        error := coalesce(error, _state);
    end if;
end $$;

-- Cancels flows for which nobody waits any more. Their steps count as having raised.
create or replace function postbox.abandon_runs(_flows bigint[]) returns void language plpgsql as $$
declare
    _flow postbox.flows;
begin
    for _flow in select * from postbox.flows where id = any(_flows) order by id for update loop
        update postbox.flows set awaited_by = null where id = _flow.id;
        update postbox.steps set finished_at = postbox.now(), error = 'cancelled with its caller'
        where job = _flow.awaited_by and flow = _flow.id;
        perform postbox.cancel_flow(_flow.id);
    end loop;
end $$;

create or replace function postbox.cancel_runs_of(_jobs bigint[])
returns void language plpgsql as $$
begin
    perform postbox.abandon_runs(array(
        select id from postbox.flows where awaited_by = any(_jobs) and finished_at is null));
end $$;
