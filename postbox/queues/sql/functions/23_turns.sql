-- Moving lines on. One job of each key has the turn, and is a job like any other. Those behind it
-- cost a claim nothing.
--
-- Turns are given under one lock, in the engine's own short transactions, and nobody waits for it:
-- whoever cannot have it notes the lines instead, and workers read these notes with each survey.
-- A job's turn is changed only by someone who has locked the job.

create or replace function postbox.turns_lock() returns bigint language sql immutable as $$
    select hashtext('postbox.turns')::bigint
$$;

-- Among the members of one flow, those that it has started come first.
create or replace function postbox.first_in_line(_key bytea)
returns setof postbox.turns language sql stable as $$
    select * from postbox.turns where key = _key order by place, due_at = 'infinity', job limit 1
$$;

create or replace function postbox.has_changed_lines() returns boolean language plpgsql stable
set enable_seqscan = off set jit = off as $$
begin
    return (select min(id) from postbox.changed_lines) is not null;
end $$;

-- Gives the turn to the first job of each line in which none has it.
create or replace function postbox.start_turns(_keys bytea[]) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _next bigint[];
    _locked bigint[];
    _track record;
begin
    select array_agg(first.job), array_agg(first.key) into _next, _keys
    from unnest(_keys) line (key), postbox.first_in_line(line.key) first
    where first.due_at < 'infinity'
        and not exists (select from postbox.turns where key = line.key and has_turn offset 0);
    if _next is null then
        return;
    end if;
    _locked := array(select id from postbox.live where id = any(_next) for update skip locked);
    for _track in
        with given as (
            -- An edit may have moved a job to another line before it was locked.
            update postbox.turns t set has_turn = true
            from unnest(_next, _keys) first (job, key)
            where t.job between first.job and first.job
                and t.key is not distinct from first.key
                and (first.job in (select unnest(_locked))) is true
            returning t.job, due_at, latest_at
        ), started as (
            update postbox.live j set
                ready_at = greatest(given.due_at, _now),
                wait_reason = case when given.latest_at is null then j.wait_reason
                    else 'it is debounced, so a further dispatch would replace it' end
            from given where j.id between given.job and given.job
            returning queue, case when limit_key is null then name end as name, priority
        )
        select distinct * from started
    loop
        perform postbox.wake(_track.queue, _track.name, _track.priority);
    end loop;
    if cardinality(_locked) < cardinality(_next) then
        insert into postbox.changed_lines (key)
        select key from postbox.turns
        where job = any(array(select unnest(_next) except select unnest(_locked)));
    end if;
end $$;

-- Takes the turn from jobs that have not started, where a retry or a late commit has put another
-- ahead of them.
create or replace function postbox.take_back_turns(_keys bytea[])
returns void language plpgsql as $$
begin
    with overtaken as (
        select id, ready_at from postbox.live
        where started_at is null and ready_at < 'infinity' and id = any(array(
            select job from postbox.turns t
            where key = any(_keys) and has_turn
                and job <> (select first.job from postbox.first_in_line(t.key) first)))
        for update skip locked
    ), taken as (
        update postbox.turns t set has_turn = false, due_at = overtaken.ready_at
        from overtaken where t.job between overtaken.id and overtaken.id
    )
    update postbox.live set ready_at = 'infinity' where id = any(array(select id from overtaken));
end $$;

-- Where several debounced jobs of one key have not started, keeps only the last.
create or replace function postbox.cancel_replaced(_keys bytea[])
returns void language plpgsql as $$
declare
    _rivals bigint[] := array(
        select unnest(array_agg(job)) from postbox.turns t
        where key = any(_keys) and latest_at is not null
            and (select started_at is null from postbox.live where id = t.job)
        group by key having count(*) > 1);
    _locked bigint[];
    _kept bigint[];
begin
    if _rivals = '{}' then
        return;
    end if;
    _locked := array(
        select id from postbox.live where id = any(_rivals) and started_at is null
        for update skip locked);
    with kept as (
        update postbox.turns t
        set latest_at = line.latest_at, due_at = least(t.due_at, line.latest_at)
        from (
            select max(job) as job, min(latest_at) as latest_at
            from postbox.turns where job = any(_locked) group by key
        ) line
        where t.job between line.job and line.job
        returning t.job, t.has_turn, t.latest_at
    ), hurried as (
        update postbox.live j set ready_at = least(j.ready_at, kept.latest_at)
        from kept where j.id between kept.job and kept.job and kept.has_turn
    )
    select array_agg(job) into _kept from kept;
    perform postbox.stop(
        array(select unnest(_locked) except select unnest(_kept)),
        'cancelled', 'replaced by a later dispatch', _with_hooks => false);
    insert into postbox.changed_lines (key)
    select distinct key from postbox.turns
    where job = any(array(select unnest(_rivals) except select unnest(_locked)));
end $$;

-- Moves the lines on that have changed. Returns whether to call it again at once. A line whose job
-- is locked is noted anew, for the next survey.
create or replace function postbox.give_turns() returns boolean language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _most constant int := 2000;
    _keys bytea[];
    _count int;
begin
    if not postbox.has_changed_lines() then
        return false;
    elsif not pg_try_advisory_xact_lock(postbox.turns_lock()) then
        return true;
    end if;
    with taken as (
        delete from postbox.changed_lines
        where id = any(array(select id from postbox.changed_lines order by id limit _most))
        returning key
    )
    select array_agg(distinct key), count(*) into _keys, _count from taken;
    perform postbox.cancel_replaced(_keys);
    perform postbox.take_back_turns(_keys);
    perform postbox.start_turns(_keys);
    return _count = _most;
end $$;

-- Takes jobs out of line that have failed, were cancelled or were deleted.
create or replace function postbox.end_turns(_ids bigint[], _have_failed boolean default false)
returns void language plpgsql as $$
declare
    _ended postbox.turns[];
begin
    with ended as (
        delete from postbox.turns t
        where job = any(_ids) and not (_have_failed and in_sequence)
        returning t
    )
    select array_agg(t) into _ended from ended;
    perform postbox.note_changed_lines(_ended);
end $$;

-- Passes on the turns of the jobs in these ranges of ids that have just succeeded. Returns whether
-- any had one. Where none has, it costs one look into an index for all of them.
create or replace function postbox.pass_turns(_firsts bigint[], _lasts bigint[])
returns boolean language plpgsql as $$
declare
    _ended postbox.turns[];
begin
    perform from postbox.turns
    where job between (select min(id) from unnest(_firsts) id)
        and (select max(id) from unnest(_lasts) id)
    limit 1;
    if not found then
        return false;
    end if;
    with ended as (
        delete from postbox.turns t using unnest(_firsts, _lasts) r (first, last)
        where t.job between r.first and r.last
            and not exists (select from postbox.live where id = t.job offset 0)
            and not exists (select from postbox.stopped where id = t.job offset 0)
        returning t
    )
    select array_agg(t) into _ended from ended;
    if _ended is null then
        return false;
    end if;
    if postbox.sees_latest_commits() and pg_try_advisory_xact_lock(postbox.turns_lock()) then
        perform postbox.start_turns(array(select distinct key from unnest(_ended)));
    else
        perform postbox.note_changed_lines(_ended);
    end if;
    return true;
end $$;

-- Cancels the failed jobs among these that hold a sequence, and returns their ids. A member of a
-- flow only lets go: its flow has counted it as failed.
create or replace function postbox.cancel_failed_turns(_ids bigint[])
returns bigint[] language plpgsql as $$
begin
    _ids := array(
        select id from postbox.stopped
        where id = any(array(select job from postbox.turns where job = any(_ids)))
        order by id for update);
    update postbox.stopped set state = 'cancelled' where id = any(_ids) and flow is null;
    perform postbox.end_turns(_ids);
    return _ids;
end $$;

-- Refuses work that its callers would await for ever: a plan with a job in the line of one of them,
-- or in that of a member of a caller's flow that has yet to start.
create or replace function postbox.refuse_own_lines(_plan jsonb, _lines text, _callers bigint[])
returns void language plpgsql as $$
declare
    _line record;
begin
    if _callers = '{}' or not _plan @? '$.**.turn_ignores' then
        return;
    end if;
    for _line in
        select distinct postbox.turn_key(route, args) as key, route ->> 'name' as name
        from (
            select _plan -> 'routes' -> (number - 1) as route, args
            from unnest((_plan ->> 'route_of')::int[], string_to_array(_lines, E'\n'))
                job (number, args)
            union all
            select callback -> 'route', callback ->> 'args'
            from jsonb_path_query(_plan, '$.flows[*].callbacks.*') callback
        ) planned
        where route ? 'turn_ignores'
    loop
        if exists (
            select from postbox.live caller, lateral (
                select from postbox.turns
                where key = _line.key and place = postbox.place_in_line(caller.id, caller.flow)
                    and (job = caller.id or due_at = 'infinity')
                limit 1
            ) held
            where caller.id = any(_callers))
        then
            raise invalid_parameter_value using message = format(
                'ctx.run cannot wait for a %s in its own sequence: neither would ever end. '
                'Queue it with on_success.', _line.name);
        end if;
    end loop;
end $$;

-- Why a job waits for its turn, or null if it does not.
create or replace function postbox.turn_obstacle(_job bigint)
returns text language plpgsql stable as $$
declare
    _turn postbox.turns;
    _ahead bigint;
begin
    select * into _turn from postbox.turns
    where job = _job and not has_turn and due_at < 'infinity';
    if not found then
        return null;
    end if;
    _ahead := coalesce(
        (select job from postbox.turns where key = _turn.key and has_turn limit 1),
        (select job from postbox.first_in_line(_turn.key)));
    if _ahead = _job then
        return 'waits for a worker to give it its turn, with no job ahead of it';
    elsif exists (select from postbox.stopped where id = _ahead) then
        return format(
            'waits for job %s, which has failed and holds its sequence until it is retried, '
            'cancelled or deleted',
            _ahead);
    elsif _turn.in_sequence then
        return format('waits for job %s, which is ahead of it in its sequence', _ahead);
    end if;
    return format('waits for job %s to end, since it is debounced', _ahead);
end $$;
