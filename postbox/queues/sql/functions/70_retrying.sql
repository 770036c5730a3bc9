-- Retrying jobs that failed or were cancelled, and reviving their flows.

-- A job whose key is taken comes back without it. One that never started waits for its flow again,
-- and a callback no longer counts toward its flow.
create or replace function postbox.restore(_ids bigint[]) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _jobs postbox.stopped[];
    _with_key boolean;
begin
    with revived as (delete from postbox.stopped s where id = any(_ids) returning s)
    select array_agg(s) into _jobs from revived;
    foreach _with_key in array array[true, false] loop
        insert into postbox.live (
            id, lane, ready_at, created_at, started_at, priority, name, queue, args, flow, step,
            unique_key, unique_until, frees_key, limit_key, tags, retrying_for)
        select id,
            postbox.lane(queue, name, limit_key is not null),
            case when step >= 0 and started_at is null then 'infinity' else _now end,
            created_at, started_at, priority, name, queue, args, flow,
            case when step < 0 then -2 else step end,
            case when _with_key then unique_key end,
            _now + make_interval(secs => (
                select (route ->> 'unique_for')::float8
                from postbox.kinds k where k.name = j.name)),
            frees_key, limit_key, tags,
            case when started_at is not null then 0 end  -- tells its claim that it may have steps
        from unnest(_jobs) j where _with_key or unique_key is not null
        order by unique_key
        on conflict do nothing;
    end loop;
    perform postbox.line_up(_ids);
    perform postbox.wake(queue) from unnest(_jobs) group by queue;
end $$;

-- Takes back a flow's ending, and its parents' as far as they were stopped by it. A parent that
-- went on stays as it is. Returns the flow with those above it that are open now.
create or replace function postbox.reopen(_id bigint) returns bigint[] language plpgsql as $$
declare
    _flow postbox.flows;
begin
    select * into _flow from postbox.flows where id = _id;
    update postbox.flows set
        state = case when started_at is null then 'waiting' else 'running' end,
        finished_at = null,
        reported = case when reported = 'succeeded' then reported end
    where id = _id and finished_at is not null;
    if found and _flow.reported <> 'succeeded' and _flow.parent is not null then
        perform postbox.tally(array[_flow.parent], array[_flow.reported], -1);
        return _id || postbox.reopen(_flow.parent);
    end if;
    return _id || array(
        with recursive above as (
            select _flow.parent as id
            union all
            select f.parent from postbox.flows f join above using (id) where f.finished_at is null
        )
        select id from above join postbox.flows using (id) where finished_at is null);
end $$;

-- Whether a flow must fail as things stand.
create or replace function postbox.is_failing(_id bigint) returns boolean language plpgsql as $$
begin
    return not f.allow_failures and (f.failed > 0 or exists (
        select from (
            select id from postbox.flows
            where parent = _id and state = 'running' and halted_by is not null offset 0
        ) nested
        where postbox.is_failing(nested.id)))
    from postbox.flows f where f.id = _id;
end $$;

-- Undoes halt.
create or replace function postbox.resume(_id bigint) returns void language plpgsql as $$
declare
    _jobs bigint[] := array(select id from postbox.stopped where flow = _id and by_flow);
    _nested postbox.flows;
begin
    update postbox.flows set halted_by = null, cancelled = cancelled - cardinality(_jobs)
    where id = _id;
    perform postbox.restore(_jobs);
    for _nested in select * from postbox.flows where parent = _id and halted_by = 'parent' loop
        if postbox.is_failing(_nested.id) then
            update postbox.flows set halted_by = 'member' where id = _nested.id;
        elsif _nested.reported = 'succeeded' and _nested.finished_at is not null then
            update postbox.flows set halted_by = null where id = _nested.id;
        else
            perform postbox.reopen(_nested.id);
            perform postbox.resume(_nested.id);
            perform postbox.advance_nested(array[_nested.id]);
        end if;
    end loop;
    perform postbox.start_steps(array[id], '{0}') from postbox.flows
    where id = _id and kind = 'batch' and state = 'running';
end $$;

-- Queues failed or cancelled jobs afresh, and revives what their failure cancelled. A job outside
-- any flow whose unique key is taken stays as it is, and is returned with the holder.
create or replace function postbox.retry(_ids bigint[])
returns table (job bigint, holder bigint) language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _members record;
    _id bigint;
    _halted_by text;
    _touched bigint[] := '{}';
begin
    perform postbox.lock_roots(
        array(select distinct flow from postbox.stopped where id = any(_ids)));
    _ids := array(
        select id from postbox.stopped where id = any(_ids) and not by_flow order by id for update);
    perform postbox.free_expired_keys(
        array(select unique_key from postbox.stopped where id = any(_ids)), postbox.now());
    for job, holder in
        select id, case when flow is null and unique_key is not null then coalesce(
            (select l.id from postbox.live l where l.unique_key = s.unique_key),
            nullif(min(id) over (partition by unique_key), id)
        ) end
        from postbox.stopped s where id = any(_ids)
    loop
        if holder is not null then
            _ids := array_remove(_ids, job);
        end if;
        return next;
    end loop;

    for _members in
        select flow, array_agg(flow) as flows, array_agg(state) as states from postbox.stopped
        where id = any(_ids) and step >= 0 group by flow
    loop
        perform postbox.tally(_members.flows, _members.states, -1);
        _touched := _touched || postbox.reopen(_members.flow);
    end loop;
    perform postbox.restore(_ids);
    for _id in select id from postbox.flows where id = any(_touched) order by depth loop
        _halted_by := (select halted_by from postbox.flows where id = _id);
        if _halted_by is null or _halted_by = 'member' and not postbox.is_failing(_id) then
            perform postbox.resume(_id);
        else
            perform postbox.halt(array[_id], _halted_by);
        end if;
    end loop;
    perform postbox.count_endings(_touched, null, null);
end $$;
