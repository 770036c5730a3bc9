-- Figures for charts, and pruning.

-- Runs are summed at the step of each chart as they are counted, so a week costs no more to read
-- than an hour.
create or replace function postbox.chart_steps()
returns table (step interval, kept_for interval) language sql immutable as $$
    values (interval '1 minute', interval '1 day'),
        ('5 minutes', '1 day'),
        ('20 minutes', '2 days'),
        ('2 hours', '8 days')
$$;

-- _counts is an array of objects with the columns of postbox.runs from queue on.
create or replace function postbox.count_runs(_host text, _counts jsonb)
returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
begin
    insert into postbox.runs as r
    select s.step, date_bin(s.step, _now, 'epoch'), _host, queue, name, sum(started),
        sum(succeeded), sum(retried), sum(failed), sum(run_seconds), sum(wait_seconds)
    from jsonb_populate_recordset(null::postbox.runs, _counts), postbox.chart_steps() s
    group by s.step, queue, name order by s.step, queue, name
    on conflict (step, at, host, queue, name) do update set
        started = r.started + excluded.started,
        succeeded = r.succeeded + excluded.succeeded,
        retried = r.retried + excluded.retried,
        failed = r.failed + excluded.failed,
        run_seconds = r.run_seconds + excluded.run_seconds,
        wait_seconds = r.wait_seconds + excluded.wait_seconds;
end $$;

-- Turns the ring of history partitions. A part is filled for a sixth of the time that jobs are
-- kept, and emptied that long after it was closed.
create or replace function postbox.prune_history() returns void language plpgsql
set lock_timeout = '200ms' as $$
declare
    _now timestamptz := postbox.now();
    _keep interval := (select history from postbox.installation);
    _open postbox.history_parts;
    _old smallint;
    _next smallint;
    _monitored text[] := array(select value from postbox.marks where kind = 'monitored-tag');
begin
    select * into _open from postbox.history_parts
    where opened_at is not null and closed_at is null for update skip locked;
    if not found then
        return;
    end if;
    for _old in select part from postbox.history_parts where closed_at < _now - _keep loop
        -- Later steps of a flow that may still go on can ask for earlier results.
        update postbox.history h set part = _open.part
        where part = _old and flow is not null and (
            select root.state in ('running', 'failed') or root.awaited_by is not null
            from postbox.flows own join postbox.flows root on root.id = own.root
            where own.id = h.flow);
        if _monitored <> '{}' then
            update postbox.history set part = _open.part
            where part = _old and tags is not null and tags && _monitored
                and finished_at > _now - interval '7 days';
        end if;
        perform postbox.forget_steps_of_part(_old);
        execute format('truncate postbox.history_%s', _old);
        update postbox.history_parts set opened_at = null, closed_at = null where part = _old;
    end loop;
    select min(part) into _next from postbox.history_parts where opened_at is null;
    if _open.opened_at < _now - _keep / 6 and _next is not null then
        update postbox.history_parts set closed_at = _now where part = _open.part;
        update postbox.history_parts set opened_at = _now where part = _next;
    end if;
end $$;

-- Removes what has been kept long enough, except failed jobs and all that retrying them needs.
create or replace function postbox.prune() returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _before timestamptz := _now - (select history from postbox.installation);
    _gone bigint[];
begin
    if not pg_try_advisory_xact_lock(hashtext('postbox.prune')) then
        return;
    end if;
    with over as (
        select root.id from postbox.flows root
        where parent is null and finished_at < _before and awaited_by is null and not exists (
            select from postbox.flows f where f.root = root.id and (
                f.finished_at is null
                or exists (
                    select from postbox.stopped s where s.flow = f.id and s.state = 'failed')))
        for update skip locked
    )
    delete from postbox.flows where root in (select id from over);
    with gone as (
        delete from postbox.stopped s
        where state = 'cancelled' and finished_at < _before
            and not exists (select from postbox.flows where id = s.flow)
        returning id
    )
    select array_agg(id) into _gone from gone;
    perform postbox.forget_steps(_gone);
    perform postbox.forget_unreceived();
    perform postbox.forget_carried();
    delete from postbox.errors e
    where at < _before and not exists (select from postbox.job_details where id = e.job);
    delete from postbox.logs l
    where at < _before and not exists (select from postbox.job_details where id = l.job);
    delete from postbox.crashes where at < _before;
    delete from postbox.cancellations c
    where not exists (select from postbox.live where id = c.job);
    delete from postbox.hurried_runs h
    where not exists (select from postbox.live where id = h.job);
    delete from postbox.runs r using postbox.chart_steps() s
    where r.step = s.step and at < _now - kept_for;
    delete from postbox.waiters where until < clock_timestamp();
    delete from postbox.limit_use where ctid = any(array(
        select ctid from postbox.limit_use u
        where key <> '' and stale_at < _now
            and not exists (
                select from postbox.live where id = any(u.holders) and process is not null)
        for update skip locked));
end $$;
