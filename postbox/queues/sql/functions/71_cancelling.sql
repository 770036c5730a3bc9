-- Cancels jobs, and returns their ids. A running one is asked to stop, and cancelled once it has.
create or replace function postbox.cancel(_ids bigint[], _running_too boolean default true)
returns bigint[] language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    _stopped bigint[];
    _asked bigint[];
begin
    -- An outcome that is committing would miss the request to stop, so it goes first.
    perform from postbox.live where id = any(_ids) and process is not null order by id for update;
    perform postbox.lock_roots(array(select distinct flow from postbox.live where id = any(_ids)));
    perform from postbox.live where id = any(_ids) order by id for update;
    _stopped := postbox.stop(
        array(
            select id from postbox.live j
            where id = any(_ids) and (
                process is null
                or _running_too and (select remote from postbox.processes p where p.id = j.process))
            order by id),
        'cancelled', 'cancelled by an operator');
    with asked as (
        insert into postbox.cancellations
        select id, process from postbox.live
        where id = any(_ids) and process is not null and completed_at is null and _running_too
        on conflict (job) do update set process = excluded.process
        returning job
    )
    select array_agg(job) into _asked from asked;
    if _asked is not null then
        perform pg_notify('postbox', '[]');
    end if;
    if _running_too then
        _stopped := _stopped || postbox.cancel_failed_turns(_ids);
    end if;
    return _stopped || _asked;
end $$;

create or replace function postbox.cancel_flow(_id bigint) returns boolean language plpgsql
set enable_seqscan = off set jit = off as $$
begin
    perform postbox.lock_roots(array[_id]);
    if not exists (select from postbox.flows where id = _id and finished_at is null) then
        return false;
    end if;
    perform postbox.halt(array[_id], 'operator');
    -- Members that wait for another try have started, so halting alone would let them run.
    perform postbox.cancel(array(
        with recursive below as (
            select _id as id
            union all
            select f.id from below, lateral (
                select id from postbox.flows where parent = below.id offset 0
            ) f
        )
        select id from postbox.live where flow = any(array(select id from below)) and step >= 0));
    perform postbox.count_endings(array[_id], null, null);
    return true;
end $$;
