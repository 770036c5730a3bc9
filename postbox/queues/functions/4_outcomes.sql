-- Every outcome is checked against its claim, so a late one changes nothing.

-- Moves claimed jobs to the history: the ids from _first to _last, which cost one index descent in all, and _others.
-- _results maps ids to return values. `accepted` is null if all were.
create or replace function postbox.succeed(
    _process bigint, _first bigint, _last bigint, _others bigint[], _results jsonb, out accepted bigint[], out had_flows boolean
) language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _part smallint := (select part from postbox.history_parts where opened_at is not null and closed_at is null);
    _flows bigint[];
    _steps int[];
begin
    with done as (
        delete from postbox.live where (id between _first and _last or id = any(_others)) and process = _process
        returning id, created_at, started_at, priority, failures, name, queue, args, flow, step, tags
    ), kept as (
        insert into postbox.history (
            id, created_at, started_at, finished_at, process, priority, attempts, part, name, queue, args, flow, step,
            tags, result)
        select id, created_at, started_at, _now, _process, priority, failures + 1, _part, name, queue, args, flow, step,
            tags, case when _results is not null then _results -> id::text end
        from done
    )
    select array_agg(id), array_agg(flow) filter (where flow is not null), array_agg(step) filter (where flow is not null)
    into accepted, _flows, _steps from done;
    accepted := case when cardinality(accepted) = _last - _first + 1 + cardinality(_others) then null
        else coalesce(accepted, '{}') end;
    had_flows := _flows is not null;
    if had_flows then
        perform postbox.count_endings(_flows, _steps, 'succeeded');
    end if;
end $$;

-- An error without what differs from job to job: its first line, with # for each number or hash but a status code.
create or replace function postbox.cause(_error text) returns text language sql immutable parallel safe as $$
    select regexp_replace(
        left(split_part(coalesce(_error, ''), chr(10), 1), 200) collate "C",
        '(?<!HTTP |status |answered )\m[0-9a-f]*[0-9][0-9a-f]*(?:-[0-9a-f]{4,})*', '#', 'g')
$$;

-- Moves jobs out of the live table as failed or cancelled. The caller tells their flows.
create or replace function postbox.set_aside(_ids bigint[], _state text, _by_flow boolean, _error text)
returns table (id bigint, flow bigint, step int) language sql as $$
    with ended as (delete from postbox.live where id = any(_ids) returning *)
    insert into postbox.stopped (
        id, created_at, started_at, finished_at, priority, attempts, state, by_flow, name, queue, args, flow, step,
        unique_key, frees_key, limit_key, tags, error, cause)
    select id, created_at, started_at, postbox.now(), priority, failures, _state, _by_flow, name, queue, args, flow, step,
        unique_key, frees_key, limit_key, tags, coalesce(_error, error), postbox.cause(coalesce(_error, error))
    from ended returning id, flow, step
$$;

-- The one way in which jobs end other than by success or by their flow. Failed ones get their hook queued.
create or replace function postbox.stop(_ids bigint[], _state text, _error text, _with_hooks boolean default true)
returns bigint[] language plpgsql as $$
declare
    _flows bigint[];
    _steps int[];
begin
    select array_agg(id), array_agg(flow) filter (where flow is not null), array_agg(step) filter (where flow is not null)
    into _ids, _flows, _steps from postbox.set_aside(_ids, _state, false, _error);
    if _state = 'failed' and _with_hooks then
        perform postbox.enqueue_plain(
            job.name || '.failed', job.queue, job.priority, null, 0, null,
            format('{"id":%s,"job":%s,"error":%s}', job.id, job.args, to_json(job.error)))
        from postbox.stopped job join postbox.kinds using (name) where job.id = any(_ids) and has_hook;
    end if;
    perform postbox.count_endings(_flows, _steps, _state);
    return coalesce(_ids, '{}');
end $$;

-- Records runs that did not succeed, and returns what became of each job whose claim still stood.
--   retry    a failure with tries left      release   asked to wait, within retry_for
--   fail     a final failure                put_back  interrupted, or sent to wait by a limit
--   reject   could not be decoded           cancel    stopped by an operator
create or replace function postbox.settle(_process bigint, _outcomes jsonb)
returns table (job bigint, became text) language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _run record;
    _job postbox.live;
begin
    for _run in
        select * from jsonb_to_recordset(_outcomes) o (
            id bigint, started_at timestamptz, kind text, delay float8, ran float8, retry_for float8, error text,
            traceback text, reason text, held_by text, hold text, breakers text[])
        order by id
    loop
        select * into _job from postbox.live
        where id = _run.id and process = _process and started_at = _run.started_at for update;
        continue when not found;
        _job.retrying_for := coalesce(_job.retrying_for, 0) + _run.ran;
        if _run.hold is not null then
            _run.delay := postbox.hold(_run.held_by, _run.hold, _run.delay);
            _run.reason := format('limit %s is held: %s', _run.held_by, _run.hold);
            if _run.delay is null then
                _run.kind := 'fail';
                _run.error := format('it tried to hold the limit %s, which no process has defined', _run.held_by);
            end if;
        end if;
        if _run.kind = 'release' and _job.retrying_for >= _run.retry_for then
            _run.error := format('still releasing itself after its retry_for of %s s', _run.retry_for)
                || coalesce(': ' || _run.reason, '');
        elsif _run.error is not null then
            _job.failures := _job.failures + 1;
        end if;
        if _run.error is not null then
            insert into postbox.errors values (_job.id, greatest(_job.failures, 1), _job.started_at, _now, _run.error, _run.traceback);
        end if;
        if _run.breakers is not null then
            perform postbox.count_failure(_run.breakers);
        end if;

        job := _job.id;
        became := case
            when _run.kind in ('fail', 'reject') then 'failed'
            when _run.kind = 'cancel' or exists (select from postbox.cancellations c where c.job = _job.id) then 'cancelled'
            when _run.kind in ('retry', 'release') and _job.retrying_for >= _run.retry_for then 'failed'
            when _run.kind = 'retry' then 'retrying'
            else 'waiting' end;
        update postbox.live set
            process = null, failures = _job.failures, error = coalesce(_run.error, error), progress = null,
            ready_at = coalesce(_now + make_interval(secs => _run.delay), ready_at),
            retrying_for = _job.retrying_for + case when _run.kind = 'put_back' then 0 else coalesce(_run.delay, 0) end,
            held_by = _run.held_by, wait_reason = _run.reason
        where id = _job.id;
        if became in ('failed', 'cancelled') then
            delete from postbox.cancellations c where c.job = _job.id;
            perform postbox.stop(array[_job.id], became, null, _run.kind <> 'reject');
        else
            perform postbox.wake(_job.queue);
        end if;
        return next;
    end loop;
end $$;
