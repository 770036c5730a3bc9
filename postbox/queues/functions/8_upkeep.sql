-- Turns the ring of history partitions. A part is filled for a sixth of _keep, and emptied _keep after it was closed.
create or replace function postbox.prune_history(_keep interval) returns void language plpgsql
set lock_timeout = '200ms' as $$
declare
    _now timestamptz := postbox.now();
    _open postbox.history_parts;
    _old smallint;
    _next smallint;
    _monitored text[] := array(select value from postbox.marks where kind = 'monitored-tag');
begin
    select * into _open from postbox.history_parts where opened_at is not null and closed_at is null for update skip locked;
    if not found then
        return;
    end if;
    for _old in select part from postbox.history_parts where closed_at < _now - _keep loop
        -- Later steps of a flow that may still go on can ask for earlier results.
        update postbox.history h set part = _open.part
        where part = _old and flow is not null and (
            select root.state in ('running', 'failed') from postbox.flows own join postbox.flows root on root.id = own.root
            where own.id = h.flow);
        if _monitored <> '{}' then
            update postbox.history set part = _open.part
            where part = _old and tags is not null and tags && _monitored and finished_at > _now - interval '7 days';
        end if;
        execute format('truncate postbox.history_%s', _old);
        update postbox.history_parts set opened_at = null, closed_at = null where part = _old;
    end loop;
    select min(part) into _next from postbox.history_parts where opened_at is null;
    if _open.opened_at < _now - _keep / 6 and _next is not null then
        update postbox.history_parts set closed_at = _now where part = _open.part;
        update postbox.history_parts set opened_at = _now where part = _next;
    end if;
end $$;

-- Removes what has outlived _keep, except failed jobs and all that retrying them needs.
create or replace function postbox.prune(_keep interval) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
begin
    if not pg_try_advisory_xact_lock(hashtext('postbox.prune')) then
        return;
    end if;
    with over as (
        select root.id from postbox.flows root
        where parent is null and finished_at < _now - _keep and not exists (
            select from postbox.flows f where f.root = root.id and (
                f.finished_at is null or exists (select from postbox.stopped s where s.flow = f.id and s.state = 'failed')))
        for update skip locked
    )
    delete from postbox.flows where root in (select id from over);
    delete from postbox.stopped s
    where state = 'cancelled' and finished_at < _now - _keep and not exists (select from postbox.flows where id = s.flow);
    delete from postbox.errors e
    where at < _now - _keep and not exists (select from postbox.job_details where id = e.job);
    delete from postbox.logs l
    where at < _now - _keep and not exists (select from postbox.job_details where id = l.job);
    delete from postbox.cancellations c where not exists (select from postbox.live where id = c.job);
    delete from postbox.minutes where minute < _now - greatest(_keep, interval '7 days');
    delete from postbox.waiters where until < clock_timestamp();
    delete from postbox.limit_use where ctid = any(array(
        select ctid from postbox.limit_use u
        where key <> '' and stale_at < _now
            and not exists (select from postbox.live where id = any(u.holders) and process is not null)
        for update skip locked));
end $$;
