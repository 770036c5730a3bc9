-- What operators see of jobs.

create or replace function postbox.stamp(_time timestamptz) returns text language sql stable as $$
    select to_char(_time at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"')
$$;

-- What keeps due jobs of one queue, name and key from starting, other than the jobs ahead of them.
create or replace function postbox.obstacle(_queue text, _name text, _key text)
returns text language plpgsql stable as $$
declare
    _spec postbox.kinds;
    _workers record;
    _refusal text;
begin
    if exists (select from postbox.queues where name = _queue and paused) then
        return format('queue %s is paused', _queue);
    end if;
    select * into _spec from postbox.kinds where name = _name;
    if _spec.remote then
        return null;
    end if;
    select count(*) as knowing,
        count(*) filter (where _queue = any(queues)) as serving,
        count(*) filter (where _queue = any(queues) and not missing ? _name) as able,
        min(missing ->> _name) as lack
    into _workers
    from postbox.processes where _name = any(names) and expires_at > clock_timestamp();
    if _workers.able = 0 and _workers.lack is not null then
        return _workers.lack;
    end if;

    select refusal || coalesce('; it opens at ' || postbox.stamp(opens_at), '') into _refusal
    from postbox.allowances_of(_spec.limits, _key) where free = 0
    order by opens_at desc nulls last limit 1;
    if found then
        return _refusal;
    elsif _workers.knowing = 0 then
        return format('no running process knows the job %s', _name);
    elsif _workers.serving = 0 then
        return format('no running process that knows %s serves queue %s', _name, _queue);
    end if;
    -- Each process also spreads a rate evenly, which leaves no trace here.
    return postbox.refusal_text(name, l, 'rate', null) from postbox.limits l
    where name = any(_spec.limits) and rule ? 'rate' and not rule ? 'per_key' limit 1;
end $$;

-- Declared stable, so that PostgreSQL can skip the columns that a query of the views does not use.
create or replace function postbox.viewed_at() returns timestamptz language plpgsql stable as $$
begin
    return postbox.now();
end $$;

create or replace function postbox.progress(_job bigint, _process bigint)
returns bigint[] language sql stable strict as $$
    select array[
        (progress #> array[_job::text, '0'])::bigint,
        (progress #> array[_job::text, '1'])::bigint]
    from postbox.processes where id = _process and progress ? _job::text
$$;

-- Every column of every job. Operators' lists read this.
create or replace view postbox.job_details as
select id, name, queue, args::jsonb as args,
    case
        when completed_at is not null then 'succeeded'
        when process is not null then 'running'
        when ready_at = 'infinity' then 'waiting'
        when held_by is null and ready_at > (select postbox.viewed_at()) then 'scheduled'
        else 'ready'
    end as state,
    case
        when process is not null then null
        when ready_at = 'infinity' and awaits is not null then wait_reason
        when ready_at = 'infinity' then coalesce(
            postbox.turn_obstacle(id), format('waits for the jobs ahead of it in flow %s', flow))
        when ready_at > (select postbox.viewed_at())
            then concat_ws('; ', wait_reason, 'due at ' || postbox.stamp(ready_at))
        else postbox.obstacle(queue, name, limit_key)
    end as wait_reason,
    failures + (completed_at is not null)::int as attempts,
    case when completed_at is null then error end as error,
    created_at, started_at, completed_at as finished_at, priority,
    nullif(ready_at, 'infinity') as ready_at, tags, flow, step,
    postbox.progress(id, process) as progress, result, process, args as args_text,
    'live'::text as place, case when error is not null then postbox.cause(error) end as cause
from postbox.live
union all
select id, name, queue, args::jsonb, 'succeeded', null, attempts, null, created_at, started_at,
    finished_at, priority, null, tags, flow, step, null, result, process, args, 'history', null
from postbox.history
union all
select id, name, queue, args::jsonb, state, null, attempts, error, created_at, started_at,
    finished_at, priority, null, tags, flow, step, null, null, null, args, 'stopped', cause
from postbox.stopped;

create or replace view postbox.jobs as
select id, name, queue, args, state, wait_reason, attempts, error,
    created_at, started_at, finished_at
from postbox.job_details;
