-- Retrying, cancelling, and taking jobs back from processes.

create or replace function postbox.restore(_ids bigint[]) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _jobs postbox.stopped[];
begin
    with revived as (delete from postbox.stopped s where id = any(_ids) returning s) select array_agg(s) into _jobs from revived;
    -- A job whose key is taken comes back without it. One that never started waits for its flow again, and a callback
    -- no longer counts toward its flow.
    for with_key in reverse 1..0 loop
        insert into postbox.live (
            id, lane, ready_at, created_at, started_at, priority, name, queue, args, flow, step, unique_key, unique_until,
            frees_key, limit_key, tags)
        select id, postbox.lane(queue, name, limit_key is not null),
            case when step >= 0 and started_at is null then 'infinity' else _now end, created_at, started_at, priority,
            name, queue, args, flow, case when step < 0 then -2 else step end, case when with_key = 1 then unique_key end,
            _now + make_interval(secs => (select (route ->> 'unique_for')::float8 from postbox.kinds k where k.name = j.name)),
            frees_key, limit_key, tags
        from unnest(_jobs) j where with_key = 1 or unique_key is not null order by unique_key
        on conflict do nothing;
    end loop;
    perform postbox.wake(queue) from unnest(_jobs) group by queue;
end $$;

-- Takes back a flow's ending, and its parents' as far as they were stopped by it. A parent that went on stays as it is.
-- Returns the flow with those above it that are open now.
create or replace function postbox.reopen(_id bigint) returns bigint[] language plpgsql as $$
declare
    _flow postbox.flows;
begin
    select * into _flow from postbox.flows where id = _id;
    update postbox.flows set
        state = case when started_at is null then 'waiting' else 'running' end, finished_at = null,
        reported = case when reported = 'succeeded' then reported end
    where id = _id and finished_at is not null;
    if found and _flow.reported <> 'succeeded' and _flow.parent is not null then
        perform postbox.tally(_flow.parent, array[_flow.reported], -1);
        return _id || postbox.reopen(_flow.parent);
    end if;
    return _id || array(
        with recursive above as (
            select _flow.parent as id
            union all select f.parent from postbox.flows f join above using (id) where f.finished_at is null)
        select id from above join postbox.flows using (id) where finished_at is null);
end $$;

-- Whether a flow must fail as things stand.
create or replace function postbox.is_failing(_id bigint) returns boolean language plpgsql as $$
begin
    return not f.allow_failures and (f.failed > 0 or exists (
        select from (select id from postbox.flows where parent = _id and state = 'running' and halted_by is not null offset 0) nested
        where postbox.is_failing(nested.id)))
    from postbox.flows f where f.id = _id;
end $$;

-- Undoes halt.
create or replace function postbox.resume(_id bigint) returns void language plpgsql as $$
declare
    _jobs bigint[] := array(select id from postbox.stopped where flow = _id and by_flow);
    _nested postbox.flows;
begin
    update postbox.flows set halted_by = null, cancelled = cancelled - cardinality(_jobs) where id = _id;
    perform postbox.restore(_jobs);
    for _nested in select * from postbox.flows where parent = _id and halted_by = 'parent' loop
        if _nested.reported = 'succeeded' and _nested.finished_at is not null or postbox.is_failing(_nested.id) then
            update postbox.flows set halted_by = case when postbox.is_failing(id) then 'member' end where id = _nested.id;
            continue;
        end if;
        perform postbox.reopen(_nested.id);
        perform postbox.resume(_nested.id);
        perform postbox.tally(_id, array[postbox.advance(_nested.id)]);
    end loop;
    perform postbox.start_step(id, 0) from postbox.flows where id = _id and kind = 'batch' and state = 'running';
end $$;

-- Queues failed or cancelled jobs afresh, and revives what their failure cancelled. A job outside any flow whose
-- unique key is taken stays as it is, and is returned with the holder.
create or replace function postbox.retry(_ids bigint[]) returns table (job bigint, holder bigint) language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _flow record;
    _touched bigint[] := '{}';
begin
    perform postbox.lock_roots(array(select distinct flow from postbox.stopped where id = any(_ids)));
    _ids := array(select id from postbox.stopped where id = any(_ids) and not by_flow order by id for update);
    perform postbox.free_expired_keys(array(select unique_key from postbox.stopped where id = any(_ids)), postbox.now());
    for job, holder in
        select id, case when flow is null and unique_key is not null then coalesce(
            (select l.id from postbox.live l where l.unique_key = s.unique_key),
            nullif(min(id) over (partition by unique_key), id)) end
        from postbox.stopped s where id = any(_ids)
    loop
        if holder is not null then
            _ids := array_remove(_ids, job);
        end if;
        return next;
    end loop;

    for _flow in select flow, array_agg(state) as states from postbox.stopped where id = any(_ids) and step >= 0 group by flow loop
        perform postbox.tally(_flow.flow, _flow.states, -1);
        _touched := _touched || postbox.reopen(_flow.flow);
    end loop;
    perform postbox.restore(_ids);
    for _flow in select id from postbox.flows where id = any(_touched) order by depth loop
        select * into _flow from postbox.flows where id = _flow.id;
        if _flow.halted_by is null or _flow.halted_by = 'member' and not postbox.is_failing(_flow.id) then
            perform postbox.resume(_flow.id);
        else
            perform postbox.halt(_flow.id, _flow.halted_by);
        end if;
    end loop;
    perform postbox.count_endings(_touched, null, null);
end $$;

-- Cancels jobs. A running one is asked to stop, and counts as cancelled once it has.
create or replace function postbox.cancel(_ids bigint[], _running_too boolean default true)
returns bigint[] language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _stopped bigint[];
    _asked bigint[];
begin
    perform postbox.lock_roots(array(select distinct flow from postbox.live where id = any(_ids)));
    _stopped := postbox.stop(
        array(
            select id from postbox.live j where id = any(_ids)
                and (process is null or _running_too and (select remote from postbox.processes p where p.id = j.process))
            order by id for update),
        'cancelled', 'cancelled by an operator');
    with asked as (
        insert into postbox.cancellations select id, process from postbox.live
        where id = any(_ids) and process is not null and _running_too
        on conflict (job) do update set process = excluded.process returning job
    )
    select array_agg(job) into _asked from asked;
    if _asked is not null then
        perform pg_notify('postbox', '[]');
    end if;
    return _stopped || _asked;
end $$;

create or replace function postbox.cancel_flow(_id bigint) returns boolean language plpgsql as $$
begin
    perform postbox.lock_roots(array[_id]);
    if not exists (select from postbox.flows where id = _id and finished_at is null) then
        return false;
    end if;
    perform postbox.halt(_id, 'operator');
    -- Members that wait for another try have started, so halting alone would let them run.
    perform postbox.cancel(array(
        with recursive below as (select _id as id union all select f.id from postbox.flows f join below on f.parent = below.id)
        select j.id from postbox.live j join below on j.flow = below.id where j.step >= 0));
    perform postbox.count_endings(array[_id], null, null);
    return true;
end $$;

-- Puts claimed jobs back in their place in line. A crash counts against each, and may be its last.
create or replace function postbox.put_back(_ids bigint[], _crashed boolean, _remote boolean) returns void language plpgsql as $$
begin
    update postbox.live set
        process = null, progress = null, crashes = coalesce(crashes, 0) + _crashed::int,
        lone_crashes = coalesce(lone_crashes, 0) + (_crashed and cardinality(_ids) = 1)::int,
        lane = case when _remote then lane
            else postbox.lane(queue, name, limit_key is not null, coalesce(crashes, 0) + _crashed::int) end
    where id = any(_ids);
    perform postbox.wake(queue) from postbox.live where id = any(_ids) group by queue;
    perform postbox.stop(
        array(select job from postbox.cancellations where job = any(_ids)), 'cancelled', 'cancelled by an operator');
    delete from postbox.cancellations where job = any(_ids);
    perform postbox.stop(
        array(select id from postbox.live where id = any(_ids) and lone_crashes >= case when _remote then 5 else 2 end),
        'failed', case when _remote then 'its lease ran out five times' else 'it crashed its process twice, running alone' end);
end $$;

-- After a claim whose answer never came: voids claims still under way, and puts back what the process does not know of.
create or replace function postbox.reconcile(_process bigint, _epoch int, _known bigint[]) returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock(_process);
    update postbox.processes set epoch = _epoch where id = _process and epoch < _epoch;
    if found then
        perform postbox.put_back(array(
            select id from postbox.live where id = any(array(
                select id from postbox.live where process = _process except select unnest(_known))) for update), false, false);
    end if;
end $$;

-- Takes the jobs from processes whose lease has run out. Remote leases follow the movable clock, and workers the real one.
create or replace function postbox.reap(_lease float8) returns int language plpgsql as $$
declare
    _process postbox.processes;
    _claimed bigint[];
    _locked bigint[];
    _count int := 0;
begin
    for _process in
        select * from postbox.processes
        where expires_at < case when remote then postbox.now() else clock_timestamp() end
            and (blameless or remote or pg_postmaster_start_time() + make_interval(secs => _lease) < clock_timestamp())
        order by expires_at limit 500 for update skip locked
    loop
        continue when not pg_try_advisory_xact_lock(_process.id);
        if _process.remote then
            _claimed := array(select id from postbox.live where id = _process.job and process = _process.id);
        else
            _claimed := array(select id from postbox.live where process = _process.id);
        end if;
        _locked := array(select id from postbox.live where id = any(_claimed) and process = _process.id for update skip locked);
        perform postbox.put_back(_locked, not _process.blameless, _process.remote);
        _count := _count + cardinality(_locked);
        -- A job that is locked in mid-commit is left for the next round.
        update postbox.processes set dead = true where id = _process.id;
        delete from postbox.processes where id = _process.id and cardinality(_locked) = cardinality(_claimed);
    end loop;
    return _count;
end $$;
