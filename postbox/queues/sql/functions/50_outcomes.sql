-- Outcomes. A claim is a job's id, its process and its started_at. Every outcome names all three,
-- so a late one changes nothing, even if a failover has given its id to another job.

-- Moves claimed jobs to the history. The arrays describe ranges of ids with one started_at, each of
-- which costs one descent of the index. A range's result is null, or an array with one for each id.
-- `accepted` and `accepted_at` are null if every claim stood. `had_flows` covers sequences too.
create or replace function postbox.succeed(
    _process bigint, _started_at timestamptz[], _firsts bigint[], _lasts bigint[],
    _results text[] default null,
    out accepted bigint[], out accepted_at timestamptz[], out had_flows boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _part smallint := (
        select part from postbox.history_parts where opened_at is not null and closed_at is null);
    _all_stood boolean;
    _flows bigint[];
    _steps int[];
begin
    with done as (
        delete from postbox.live j
        using unnest(_started_at, _firsts, _lasts, _results::jsonb[]) r (at, first, last, results)
        where j.id between r.first and r.last and j.process = _process
            and j.started_at between r.at and r.at
        returning j.id, j.created_at, j.started_at, j.completed_at, j.priority, j.failures, j.name,
            j.queue, j.args, j.flow, j.step, j.tags,
            coalesce(nullif(r.results -> (j.id - r.first)::int, 'null'), j.result) as result
    ), kept as (
        insert into postbox.history (
            id, created_at, started_at, finished_at, process, priority, attempts, part, name, queue,
            args, flow, step, tags, result)
        select id, created_at, started_at, coalesce(completed_at, _now), _process, priority,
            failures + 1, _part, name, queue, args, flow, step, tags, result
        from done
    ), counted as (
        select count(*) = (
                select sum(last - first + 1) from unnest(_firsts, _lasts) r (first, last)
            ) as all_stood,
            array_agg(flow) filter (where flow is not null) as flows,
            array_agg(step) filter (where flow is not null) as steps
        from done
    )
    select flows, steps,
        case when not all_stood then array(select id from done) end,
        case when not all_stood then array(select started_at from done) end
    into _flows, _steps, accepted, accepted_at
    from counted;
    had_flows := _flows is not null;
    if had_flows then
        perform postbox.count_endings(_flows, _steps, 'succeeded');
    end if;
    had_flows := postbox.pass_turns(_firsts, _lasts) or had_flows;
end $$;

-- Ends a handler's transaction with an error unless its claim stands, and locks its jobs until it
-- commits. With _complete, they have succeeded once it does.
--
-- That transaction has the user's isolation level. An upsert finds a row without the predicate
-- lock on the index that would make serializable transactions of unrelated jobs fail each other.
create or replace function postbox.fence(
    _ids bigint[], _process bigint, _started_at timestamptz, _complete boolean, _result jsonb
) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _id bigint;
    _completed_at timestamptz;
begin
    foreach _id in array _ids loop
        insert into postbox.live as j (id, ready_at, created_at, priority, name, queue, args)
        values (_id, 'infinity', _now, 0, '', '', '')
        on conflict (id) do update set
            completed_at = case
                when j.process = _process and j.started_at = _started_at and j.completed_at is null
                then _now end,
            result = _result,
            unique_key = null
        where _complete
            or (j.process = _process and j.started_at = _started_at and j.completed_at is null)
                is not true
        returning completed_at into _completed_at;
        if found and _completed_at is null then
            raise sqlstate 'PB001' using message = format(
                'job %s has already completed, or is no longer claimed by this process', _id);
        end if;
    end loop;
end $$;

-- As succeed, for jobs that have committed their own success. A failover may have kept such a
-- job's claim and lost that commit, with the job's effects. It is then put back.
create or replace function postbox.succeed_if_completed(
    _process bigint, _started_at timestamptz[], _firsts bigint[], _lasts bigint[], _results text[],
    out accepted bigint[], out accepted_at timestamptz[], out had_flows boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _lost bigint[] := array(
        select j.id
        from unnest(_started_at, _firsts, _lasts) r (at, first, last), postbox.live j
        where j.id between r.first and r.last and j.process = _process
            and j.started_at between r.at and r.at and j.completed_at is null
        for update of j);
begin
    if _lost <> '{}' then
        perform postbox.put_back(_lost);
    end if;
    select * into accepted, accepted_at, had_flows
    from postbox.succeed(_process, _started_at, _firsts, _lasts, _results);
end $$;

-- However a claim ends, a job whose success has committed has succeeded.
create or replace function postbox.succeed_completed(_ids bigint[])
returns void language plpgsql as $$
begin
    perform postbox.succeed(process, array_agg(started_at), array_agg(id), array_agg(id))
    from postbox.live where id = any(_ids) and completed_at is not null
    group by process;
end $$;

-- An error without what differs from job to job: its first line, with # for each number or hash
-- but a status code.
create or replace function postbox.cause(_error text)
returns text language sql immutable parallel safe as $$
    select regexp_replace(
        left(split_part(coalesce(_error, ''), chr(10), 1), 200) collate "C",
        '(?<!HTTP |status |answered )\m[0-9a-f]*[0-9][0-9a-f]*(?:-[0-9a-f]{4,})*', '#', 'g')
$$;

-- Moves jobs out of the live table as failed or cancelled, and queues their hooks of that name.
-- The caller tells their flows.
create or replace function postbox.set_aside(
    _ids bigint[], _state text, _error text, _by_flow boolean, _with_hooks boolean default true,
    out ids bigint[], out flows bigint[], out steps int[]
) language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _cause text := case when _error is not null then postbox.cause(_error) end;
    _hooked_names text[] := array(select name from postbox.kinds where _state = any(hooks));
    _hooked bigint[];
begin
    with ended as (
        delete from postbox.live where id = any(_ids) returning *
    ), kept as (
        insert into postbox.stopped (
            id, created_at, started_at, finished_at, priority, attempts, state, by_flow,
            name, queue,
            args, flow, step, unique_key, frees_key, limit_key, tags, error, cause)
        select id, created_at, started_at, _now, priority, failures, _state, _by_flow, name, queue,
            args, flow, step, unique_key, frees_key, limit_key, tags,
            coalesce(_error, error), coalesce(_cause, postbox.cause(error))
        from ended
    )
    select coalesce(array_agg(id), '{}'),
        array_agg(flow) filter (where flow is not null),
        array_agg(step) filter (where flow is not null),
        array_agg(id) filter (where _with_hooks and name = any(_hooked_names))
    into ids, flows, steps, _hooked
    from ended;
    perform postbox.end_turns(ids, _have_failed => _state = 'failed');
    if _hooked is not null then
        perform postbox.enqueue_plain(
            name || '.' || _state, queue, priority, null, 0, null,
            string_agg(format('{"id":%s,"job":%s,"error":%s}', id, args, to_json(error)), E'\n'))
        from postbox.stopped where id = any(_hooked)
        group by name, queue, priority, id / 500;  -- so that no text outgrows 1 GB
    end if;
    if _state = 'cancelled' and not _by_flow then
        perform postbox.cancel_runs_of(ids);
    end if;
end $$;

-- The one way in which jobs end other than by success or by their flow. Returns their ids.
create or replace function postbox.stop(
    _ids bigint[], _state text, _error text, _with_hooks boolean default true
) returns bigint[] language plpgsql as $$
declare
    _ended record;
begin
    if _ids is null or _ids = '{}' then
        return '{}';
    end if;
    _ended := postbox.set_aside(_ids, _state, _error, false, _with_hooks);
    if _ended.flows is not null then
        perform postbox.count_endings(_ended.flows, _ended.steps, _state);
    end if;
    return _ended.ids;
end $$;

-- Ends the jobs, no longer claimed, that an operator asked to stop while they ran.
create or replace function postbox.stop_as_asked(_ids bigint[])
returns bigint[] language plpgsql as $$
declare
    _asked bigint[];
begin
    with done as (delete from postbox.cancellations where job = any(_ids) returning job)
    select array_agg(job) into _asked from done;
    return postbox.stop(_asked, 'cancelled', 'cancelled by an operator');
end $$;

-- Records runs that did not succeed, as UnsuccessfulRun describes them. Returns the ids whose
-- claims stood, and those among them that an operator had cancelled.
create or replace function postbox.settle(
    _process bigint, _runs json, out accepted bigint[], out cancelled bigint[]
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _refused bigint[];
    _failed bigint[];
    _rejected bigint[];
    _queues text[];
    _breakers text[];
    _suspended bigint[];
begin
    with run as (
        select * from json_to_recordset(_runs) r (
            id bigint, started_at timestamptz, became text, failures int, interruptions int,
            retrying_for float8, delay float8, error text, traceback text, reason text,
            held_by text, breakers text[], awaits int[])
    ), released as (
        update postbox.live j set
            process = null,
            failures = run.failures,
            interruptions = run.interruptions,
            retrying_for = run.retrying_for,
            ready_at = case
                when run.awaits is not null
                then greatest(_now, postbox.suspended_until(j.id, run.awaits))
                else coalesce(_now + make_interval(secs => run.delay), j.ready_at) end,
            awaits = run.awaits,
            error = coalesce(run.error, j.error),
            held_by = run.held_by,
            wait_reason = run.reason
        from run
        where j.id between run.id and run.id and j.process = _process
            and j.started_at between run.started_at and run.started_at and j.completed_at is null
        returning run.*, j.queue
    ), logged as (
        insert into postbox.errors (job, attempt, started_at, at, error, traceback)
        select id, greatest(failures, 1), started_at, _now, error, traceback
        from released where error is not null
    )
    select coalesce(array_agg(id), '{}'),
        array_agg(id) filter (where became = 'failed'),
        array_agg(id) filter (where became = 'rejected'),
        array_agg(id) filter (where awaits is not null),
        array_agg(distinct queue),
        array(select unnest(breakers) from released where breakers is not null),
        case when count(*) < (select count(*) from run) then
            array(select id from run except select id from released)
        end
    into accepted, _failed, _rejected, _suspended, _queues, _breakers, _refused
    from released;

    if _refused is not null then
        -- The handler may not have heard that its completing transaction committed.
        perform postbox.succeed_completed(array(
            select j.id
            from json_to_recordset(_runs) r (id bigint, started_at timestamptz), postbox.live j
            where r.id = any(_refused) and j.id between r.id and r.id and j.process = _process
                and j.started_at between r.started_at and r.started_at));
    end if;
    if _breakers <> '{}' then
        perform postbox.count_failures(_breakers);
    end if;
    perform postbox.stop(_failed, 'failed', null);
    perform postbox.stop(_rejected, 'failed', null, _with_hooks => false);
    cancelled := postbox.stop_as_asked(accepted);
    if _suspended is not null then
        perform postbox.finish_suspending(_suspended);
    end if;
    perform postbox.wake_as_asked(accepted);
    perform postbox.wake(queue) from unnest(_queues) queue;
end $$;
