-- Running jobs sooner than they are due.

create or replace function postbox.make_due(_ids bigint[]) returns bigint[] language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _moved bigint[];
begin
    with moved as (
        update postbox.live set ready_at = _now, held_by = null, wait_reason = null
        where id = any(_ids) and process is null and ready_at > _now and ready_at < 'infinity'
        returning id, awaits
    ), woken as (
        update postbox.steps s set until = _now
        from moved where s.job = moved.id and s.ordinal = any(moved.awaits) and s.kind = 'sleep'
    )
    select array_agg(id) into _moved from moved;
    return _moved;
end $$;

-- Makes jobs due, and returns their ids. For one that is running or waits for its turn, that takes
-- effect afterwards.
create or replace function postbox.run_now(_ids bigint[]) returns bigint[] language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _now timestamptz := postbox.now();
    _later bigint[];
begin
    -- So that no run ends, and no turn is given, between the statements below.
    perform from postbox.live where id = any(_ids) order by id for no key update;
    with running as (
        insert into postbox.hurried_runs
        select id, started_at from postbox.live
        where id = any(_ids) and process is not null and completed_at is null
        on conflict (job) do update set started_at = excluded.started_at
        returning job
    ), in_line as (
        update postbox.turns set due_at = _now
        where job = any(_ids) and not has_turn and due_at > _now and due_at < 'infinity'
        returning job
    )
    select array(select job from running union all select job from in_line) into _later;
    perform pg_notify('postbox', '[]');
    return _later || postbox.make_due(_ids);
end $$;

-- Makes the jobs due that were asked to run now during the run that has just ended. One that
-- has suspended itself since is left: its sleep may not be the wait that was meant.
create or replace function postbox.wake_as_asked(_ids bigint[]) returns void language plpgsql as $$
declare
    _asked bigint[];
begin
    with done as (delete from postbox.hurried_runs where job = any(_ids) returning *)
    select array_agg(job) into _asked from done
    where started_at = (
        select j.started_at from postbox.live j where j.id = done.job and j.awaits is null);
    if _asked is not null then
        perform postbox.make_due(_asked);
    end if;
end $$;
