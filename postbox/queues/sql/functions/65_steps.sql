-- Steps. Each write names its job's claim, and holds that claim until it commits, so the job's next
-- run finds every step that was ever stored. Storing a step again does no harm.

-- In a handler's transaction, postbox.fence checks the claim.
create or replace function postbox.store_steps(_steps postbox.new_step[])
returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
begin
    insert into postbox.steps (
        job, ordinal, kind, name, number, started_at, finished_at, value, error, after_errors)
    select job, ordinal, kind, name, number,
        _now - make_interval(secs => coalesce(seconds, 0)), _now, value, error, after_errors
    from unnest(_steps)
    on conflict (job, ordinal) do update set
        started_at = excluded.started_at,
        finished_at = excluded.finished_at,
        value = excluded.value,
        error = excluded.error,
        after_errors = excluded.after_errors;
end $$;

-- Stores the steps whose claims stand, and says for each whether it did.
create or replace function postbox.record_steps(_steps postbox.new_step[])
returns boolean[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _stood boolean[] := array(
        select claim.stands is not null from unnest(_steps) s left join lateral (
            select true as stands from postbox.live j
            where j.id = s.job and j.process = s.process and j.started_at = s.claimed_at
            for share
        ) claim on true);
begin
    if false = any(_stood) then
        _steps := array(select _steps[n] from generate_subscripts(_steps, 1) n where _stood[n]);
    end if;
    perform postbox.store_steps(_steps);
    return _stood;
end $$;

create or replace function postbox.hold_claim(_step postbox.new_step)
returns boolean language plpgsql as $$
begin
    perform from postbox.live
    where id = _step.job and process = _step.process and started_at = _step.claimed_at for share;
    return found;
end $$;

-- A step as its handler reads it.
create or replace function postbox.step_json(_step postbox.steps)
returns json language sql stable as $$
    select json_build_object(
        'ordinal', _step.ordinal, 'kind', _step.kind, 'name', _step.name, 'number', _step.number,
        'value', _step.value, 'error', _step.error, 'after_errors', _step.after_errors,
        'waits', _step.finished_at is null, 'flow', _step.flow)
$$;

-- Removes the steps and messages of jobs that are gone.
create or replace function postbox.forget_steps(_jobs bigint[]) returns void language sql as $$
    delete from postbox.steps where job = any(_jobs);
    delete from postbox.messages where job = any(_jobs);
    update postbox.flows set awaited_by = null where awaited_by = any(_jobs);
$$;

create or replace function postbox.forget_steps_of_part(_part smallint)
returns void language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    _first bigint := (select min(id) from postbox.history where part = _part);
    _last bigint := (select max(id) from postbox.history where part = _part);
begin
    delete from postbox.steps s
    where job between _first and _last
        and exists (select from postbox.history where part = _part and id = s.job);
end $$;

-- Removes the messages and outcomes that jobs which have succeeded never took.
create or replace function postbox.forget_unreceived() returns void language sql as $$
    delete from postbox.messages m
    where not exists (select from postbox.live where id = m.job)
        and not exists (select from postbox.stopped where id = m.job);
    update postbox.flows f set awaited_by = null
    where awaited_by is not null
        and not exists (select from postbox.live where id = f.awaited_by)
        and not exists (select from postbox.stopped where id = f.awaited_by);
$$;

-- Retries a job without one step and those after it. Messages that the later ones took are unread
-- again. Gives the rows of postbox.retry.
create or replace function postbox.retry_from_step(_job bigint, _ordinal int)
returns table (job bigint, holder bigint) language plpgsql
set enable_seqscan = off set jit = off as $$
#variable_conflict use_column
declare
    _flows bigint[];
begin
    select * into job, holder from postbox.retry(array[_job]);
    if not found then
        return;
    end if;
    return next;
    if holder is not null then
        return;
    end if;
    with dropped as (
        delete from postbox.steps where job = _job and ordinal >= _ordinal returning *
    ), unread as (
        insert into postbox.messages (job, id, sent_at, topic, body)
        select job, message, finished_at, name, value::jsonb from dropped
        where message is not null and ordinal > _ordinal
    )
    select array_agg(flow) filter (where finished_at is null) into _flows from dropped;
    perform postbox.abandon_runs(_flows);
end $$;
