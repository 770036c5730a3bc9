-- Taking jobs back from processes.

-- Puts claimed jobs back in their place in line.
create or replace function postbox.put_back(_ids bigint[]) returns void language plpgsql as $$
begin
    perform postbox.succeed_completed(_ids);
    -- retrying_for tells the next claim that the job has run, and so may have steps.
    update postbox.live set process = null, retrying_for = coalesce(retrying_for, 0)
    where id = any(_ids);
    perform postbox.wake(queue) from postbox.live where id = any(_ids) group by queue;
    perform postbox.stop_as_asked(_ids);
end $$;

-- Counts a crash against jobs, or with a _sign of -1 takes it back.
create or replace function postbox.count_crash(
    _ids bigint[], _alone boolean, _remote boolean, _sign int default 1
) returns void language sql as $$
    update postbox.live set
        crashes = greatest(0, coalesce(crashes, 0) + _sign),
        lone_crashes = greatest(
            0, coalesce(lone_crashes, 0) + case when _alone then _sign else 0 end),
        lane = case when _remote then lane
            else postbox.lane(queue, name, limit_key is not null, coalesce(crashes, 0) + _sign) end
    where id = any(_ids)
$$;

-- Makes the database and a process agree on its claims, after an answer was lost or the server has
-- changed. Voids claims still under way, puts back the jobs that the process does not know of, and
-- returns the claims that it knows of but no longer has.
create or replace function postbox.reconcile(
    _process bigint, _epoch int, _ids bigint[], _started_at timestamptz[]
) returns table (id bigint, started_at timestamptz) language plpgsql as $$
#variable_conflict use_column
begin
    perform pg_advisory_xact_lock(_process);
    update postbox.processes set epoch = _epoch where id = _process and epoch < _epoch;
    if not found then
        return;
    end if;
    perform postbox.put_back(array(
        select id from postbox.live where process = _process and id = any(array(
            select id from (
                select id, started_at from postbox.live where process = _process
                except
                select * from unnest(_ids, _started_at)
            ) unknown))
        for update));
    return query
    select * from unnest(_ids, _started_at)
    except
    select id, started_at from postbox.live where id = any(_ids) and process = _process;
end $$;

-- Takes the jobs from a process, unless it has renewed its lease since _seen_at. A crash counts
-- against each of them, and may be its last. Returns how many jobs that was.
create or replace function postbox.reap(
    _id bigint, _seen_at timestamptz, _blameless boolean default false
) returns int language plpgsql set jit = off as $$
declare
    _process postbox.processes;
    _claimed bigint[];
    _locked bigint[];
    _alone boolean;
begin
    select * into _process from postbox.processes
    where id = _id and seen_at = _seen_at for update skip locked;
    if not found or not pg_try_advisory_xact_lock(_id) then
        return 0;
    end if;
    _blameless := _blameless or _process.blameless;
    if _process.last_runs is not null then
        perform postbox.settle(_id, _process.last_runs);
    end if;
    if _process.remote then
        _claimed := array(select id from postbox.live where id = _process.job and process = _id);
    else
        _claimed := array(select id from postbox.live where process = _id);
    end if;
    _locked := array(
        select id from postbox.live where id = any(_claimed) and process = _id
        for update skip locked);
    perform postbox.put_back(_locked);

    if not _blameless and _locked <> '{}' then
        _alone := cardinality(_claimed) = 1 and not _process.dead;
        perform postbox.count_crash(_locked, _alone, _process.remote);
        insert into postbox.crashes as c select _id, _locked, _alone, postbox.now()
        where not _process.remote
        on conflict (process) do update set jobs = c.jobs || excluded.jobs;
        perform postbox.stop(
            array(
                select id from postbox.live where id = any(_locked)
                    and lone_crashes >= case when _process.remote then 5 else 2 end),
            'failed',
            case when _process.remote then 'its lease ran out five times'
                else 'it crashed its process twice, running alone' end);
    end if;

    if cardinality(_locked) = cardinality(_claimed) then
        delete from postbox.processes where id = _id;
    else
        -- A job that is locked in mid-commit is left for the next round.
        update postbox.processes set dead = true, blameless = _blameless where id = _id;
    end if;
    return cardinality(_locked);
end $$;

-- A process fell silent because it was cut off or frozen, so its jobs did not crash it.
-- Returns whether this database knows of the process.
create or replace function postbox.acquit(_process bigint) returns boolean language plpgsql as $$
declare
    _crash postbox.crashes;
    _is_listed boolean;
begin
    update postbox.processes set blameless = true, expires_at = seen_at where id = _process;
    _is_listed := found;
    delete from postbox.crashes where process = _process returning * into _crash;
    perform postbox.count_crash(_crash.jobs, _crash.alone, false, -1);
    return _is_listed or _crash.process is not null;
end $$;

-- Marks the schedules and limits that no running process declares. With none running, nobody knows.
create or replace function postbox.retire_undeclared() returns void language plpgsql as $$
declare
    _running postbox.processes[] := array(
        select p from postbox.processes p where not remote and not dead and not blameless);
    _schedules text[] := array(select unnest(schedules) from unnest(_running));
    _limits text[] := array(select unnest(limits) from unnest(_running));
begin
    if cardinality(_running) = 0 then
        return;
    end if;
    update postbox.schedules set retired = not retired where name in (
        select name from postbox.schedules
        where route is null and retired = (name = any(_schedules))
        for update skip locked);
    update postbox.limits set retired = not retired where name in (
        select name from postbox.limits where retired = (name = any(_limits))
        for update skip locked);
end $$;
