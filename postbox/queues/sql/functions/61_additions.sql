-- Members that a running job adds to its flow. They are noted in the handler's transaction, and
-- taken in by whoever next locks the flow's root.

-- Where a job's additions go: to its nearest batch, or else to the end of its chain.
create or replace function postbox.addition_target(_job bigint, _count int)
returns table (flow bigint, kind text) language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _member postbox.live;
    _target postbox.flows;
begin
    select * into _member from postbox.live where id = _job;
    if _member.flow is null then
        raise invalid_parameter_value
            using message = format('job %s is in no chain or batch', _job);
    elsif _member.step < 0 then
        raise invalid_parameter_value
        using message = format('flow %s has settled: a callback cannot add to it', _member.flow);
    end if;
    with recursive above as (
        select f.* from postbox.flows f where f.id = _member.flow
        union all
        select f.* from above, postbox.flows f where f.id between above.parent and above.parent
    )
    select * into _target from above order by above.kind = 'batch' desc, depth desc limit 1;
    if _target.total + _count > 1000000 then
        raise program_limit_exceeded using message = 'a flow is limited to 1,000,000 members';
    end if;
    return query select _target.id, _target.kind;
end $$;

-- Returns the ids that the members will have.
create or replace function postbox.note_addition(_flow bigint, _plan jsonb, _lines text)
returns bigint[] language plpgsql set enable_seqscan = off as $$
declare
    _jobs bigint[] := postbox.new_ids(cardinality((_plan ->> 'route_of')::int[]));
    _flows bigint[] := postbox.new_ids(jsonb_array_length(_plan -> 'flows'));
begin
    perform postbox.refuse_own_lines(_plan, _lines, postbox.callers((
        select awaited_by from postbox.flows
        where id = (select root from postbox.flows where id = _flow))));
    _plan := _plan || jsonb_build_object(
        'parent', _flow, 'job_ids', _jobs::text, 'flow_ids', _flows::text);
    insert into postbox.additions (root, flow, plan, lines)
    select root, id, _plan, _lines from postbox.flows where id = _flow;
    return postbox.top_ids(_plan, _jobs || _flows);
end $$;

create or replace function postbox.apply_additions(_roots bigint[])
returns void language plpgsql as $$
declare
    _addition postbox.additions;
    _count int;
    _flow postbox.flows;
begin
    for _addition in
        with taken as (delete from postbox.additions where root = any(_roots) returning *)
        select * from taken order by id
    loop
        _count := cardinality((_addition.plan ->> 'top')::int[]);
        update postbox.flows set total = total + _count where id = _addition.flow
        returning * into _flow;
        -- The plan has a chain's new members from step 1 on, so that all of them wait.
        if _flow.kind = 'chain' then
            _addition.plan['step_offset'] := to_jsonb(_flow.total - _count - 1);
        end if;
        perform postbox.enqueue(_addition.plan, _addition.lines);
        if _flow.halted_by is not null then
            perform postbox.halt(array[_flow.id], _flow.halted_by);
        end if;
    end loop;
end $$;
