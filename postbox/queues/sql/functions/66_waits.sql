-- Steps that wait: for a time, a message or a flow.
--
-- No wake-up is lost, since news commits either with a lock on its job's row or with a row in
-- postbox.wakeups, and a suspension looks for news after it has locked that row.

-- Makes those suspended jobs due whose message has come or whose flow has ended. It never waits
-- for a lock, and returns the jobs that it had to skip.
create or replace function postbox.resume_jobs(_jobs bigint[]) returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _locked bigint[] := array(
        select id from postbox.live where id = any(_jobs) for no key update skip locked);
    _now timestamptz := postbox.now();
    _track record;
begin
    for _track in
        with resumed as (
            update postbox.live j set ready_at = _now, wait_reason = null
            where id = any(_locked) and process is null and ready_at > _now and (
                select true from postbox.steps s
                where s.job = j.id and s.ordinal = any(j.awaits) and case s.kind
                    when 'receive' then (
                        select true from postbox.messages where job = s.job and topic = s.name
                        limit 1)
                    when 'run' then (
                        select finished_at is not null from postbox.flows where id = s.flow)
                end
                limit 1)
            returning id, queue, case when limit_key is null then name end as name, priority
        )
        select queue, name, priority, array_agg(id) as ids from resumed
        group by queue, name, priority
    loop
        -- Handing the message over now saves the job a commit before it can go on.
        perform postbox.end_wait_if_over(s) from postbox.live j, lateral (
            select s from postbox.steps s
            where s.job = j.id and s.ordinal = any(j.awaits) and s.kind = 'receive' offset 0
        ) awaited
        where j.id = any(_track.ids);
        perform postbox.wake(_track.queue, _track.name, _track.priority);
    end loop;
    return array(
        select id from postbox.live
        where id = any(array(select unnest(_jobs) except select unnest(_locked))));
end $$;

-- Has a worker resume the jobs. It locks nothing, and so suits a user's transaction.
create or replace function postbox.leave_wakeups(_jobs bigint[]) returns void language plpgsql as $$
begin
    if _jobs <> '{}' then
        insert into postbox.wakeups (job) select unnest(_jobs);
        perform postbox.wake(queue) from postbox.live where id = any(_jobs) group by queue;
    end if;
end $$;

create or replace function postbox.announce_news(_jobs bigint[]) returns void language plpgsql as $$
begin
    perform postbox.leave_wakeups(postbox.resume_jobs(_jobs));
end $$;

create or replace function postbox.deliver_wakeups() returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    _ids bigint[];
    _jobs bigint[];
    _skipped bigint[];
begin
    select array_agg(id), array_agg(job) into _ids, _jobs
    from (select * from postbox.wakeups order by id limit 20000 for update skip locked) oldest;
    if _ids is not null then
        _skipped := postbox.resume_jobs(_jobs);
        delete from postbox.wakeups where id = any(_ids) and job <> all(_skipped);
    end if;
end $$;

-- When a job that waits for these steps must run again, news or not.
create or replace function postbox.suspended_until(_job bigint, _awaits int[])
returns timestamptz language sql stable as $$
    select coalesce(min(until), 'infinity') from postbox.steps
    where job = _job and ordinal = any(_awaits)
$$;

-- For jobs that postbox.settle has just suspended. They got this far, so their crashes are over.
create or replace function postbox.finish_suspending(_jobs bigint[])
returns void language plpgsql as $$
begin
    update postbox.live set
        crashes = null,
        lone_crashes = null,
        lane = postbox.lane(queue, name, limit_key is not null)
    where id = any(_jobs) and crashes > 0;
    perform postbox.resume_jobs(_jobs);
end $$;

-- Stores a step as waiting, unless it is stored already.
create or replace function postbox.begin_wait(_step postbox.new_step, _seconds float8)
returns postbox.steps language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _stored postbox.steps;
begin
    select * into _stored from postbox.steps where job = _step.job and ordinal = _step.ordinal;
    if not found then
        insert into postbox.steps (
            job, ordinal, kind, name, number, started_at, after_errors, until)
        values (
            _step.job, _step.ordinal, _step.kind, _step.name, _step.number, _now,
            _step.after_errors, _now + make_interval(secs => _seconds))
        returning * into _stored;
    end if;
    return _stored;
end $$;

create or replace function postbox.end_wait_if_over(_wait postbox.steps)
returns postbox.steps language plpgsql as $$
begin
    if _wait.finished_at is not null then
        return _wait;
    elsif _wait.kind = 'run' then
        select * into _wait.value, _wait.error from postbox.take_outcome(_wait.flow);
    elsif _wait.kind = 'receive' then
        select * into _wait.message, _wait.value
        from postbox.take_message(_wait.job, _wait.name, _wait.until);
        if _wait.message is null and _wait.until <= postbox.now() then
            _wait.error := 'no message came in time';
        end if;
    elsif _wait.until <= postbox.now() then
        _wait.value := 'null';
    end if;

    if _wait.value is not null or _wait.error is not null then
        update postbox.steps set
            finished_at = postbox.now(),
            value = _wait.value,
            error = _wait.error,
            message = _wait.message
        where job = _wait.job and ordinal = _wait.ordinal
        returning * into _wait;
    end if;
    return _wait;
end $$;

-- Begins a sleep or a receive, or looks at any wait again. Returns the step, or null if the claim
-- is gone.
create or replace function postbox.wait_for(_step postbox.new_step, _seconds float8)
returns json language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _wait postbox.steps;
begin
    if not postbox.hold_claim(_step) then
        return null;
    end if;
    _wait := postbox.end_wait_if_over(postbox.begin_wait(_step, _seconds));
    return postbox.step_json(_wait);
end $$;
