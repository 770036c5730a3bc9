-- Putting jobs in line, for sequences and debouncing. See 23_turns.sql for how a line moves.
--
-- A dispatch may be part of a long transaction, with an old snapshot. So it never decides whose
-- turn it is: it adds its jobs as waiting, and notes which lines it has changed.

-- Jobs with one key stand in one line. It is null for a route whose jobs take no turns.
create or replace function postbox.turn_key(_route jsonb, _args text)
returns bytea language sql stable as $$
    select postbox.unique_key(name, _args, turn_ignores)
    from jsonb_to_record(_route) r (name text, turn_ignores text[])
$$;

-- Has the lines of these turns looked at once this transaction has committed.
create or replace function postbox.note_changed_lines(_turns postbox.turns[])
returns void language plpgsql as $$
begin
    if _turns is null or _turns = '{}' then
        return;
    end if;
    insert into postbox.changed_lines (key) select distinct key from unnest(_turns);
    perform postbox.wake(queue) from unnest(_turns) group by queue;
end $$;

create or replace function postbox.add_turns(_turns postbox.turns[])
returns void language plpgsql as $$
begin
    insert into postbox.turns select * from unnest(_turns);
    perform postbox.note_changed_lines(_turns);
end $$;

-- The members of a flow share one place, so that none waits for a job that waits for its flow.
create or replace function postbox.place_in_line(_job bigint, _flow bigint)
returns bigint language sql stable as $$
    select case when _flow is null then _job else (
        select root from postbox.flows where id = _flow
    ) end
$$;

create or replace function postbox.sees_latest_commits() returns boolean language sql stable as $$
    select current_setting('transaction_isolation') in ('read committed', 'read uncommitted')
$$;

-- Locks those of the jobs that have never started. It waits out the engine's own brief locks, but
-- not those of an open transaction.
create or replace function postbox.lock_unstarted(_ids bigint[])
returns bigint[] language plpgsql set lock_timeout = '25ms' as $$
declare
    _locked bigint[] := array(
        select id from postbox.live where id = any(_ids) and started_at is null
        for update skip locked);
begin
    if cardinality(_locked) = cardinality(_ids) then
        return _locked;
    end if;
    begin
        return array(
            select id from postbox.live where id = any(_ids) and started_at is null for update);
    exception when lock_not_available or deadlock_detected then
        return _locked;
    end;
end $$;

-- Writes debounced jobs over the last job of their line, where that has never started. Returns the
-- id of each with the id of the job that it replaced. A job that cannot be replaced here, being
-- locked or hidden from the snapshot, is left to postbox.cancel_replaced.
create or replace function postbox.replace_waiting(
    _jobs postbox.new_job[], _turns postbox.turns[]
) returns jsonb language plpgsql as $$
declare
    _locked bigint[];
    _replaced jsonb;
begin
    if not postbox.sees_latest_commits() then
        return '{}';
    end if;
    _locked := postbox.lock_unstarted(array(
        select last.job from unnest(_turns) asked, lateral (
            select job, latest_at from postbox.turns where key = asked.key
            order by place desc, due_at = 'infinity' desc, job desc limit 1
        ) last
        where asked.latest_at is not null and last.latest_at is not null));

    with put_off as (
        update postbox.turns t set due_at = least(asked.due_at, t.latest_at), queue = asked.queue
        from unnest(_turns) asked
        join (select job, key from postbox.turns where job = any(_locked)) old using (key)
        where t.job between old.job and old.job and asked.latest_at is not null
        returning t.job, t.has_turn, t.due_at, asked.job as replaced_by
    ), rewritten as (
        update postbox.live j set
            args = asked.args,
            lane = asked.lane,
            queue = asked.queue,
            priority = asked.priority,
            limit_key = asked.limit_key,
            tags = asked.tags,
            ready_at = case when put_off.has_turn then put_off.due_at else j.ready_at end
        from put_off join unnest(_jobs) asked on asked.id = put_off.replaced_by
        where j.id between put_off.job and put_off.job
    )
    select coalesce(jsonb_object_agg(replaced_by, job), '{}') into _replaced from put_off;
    return _replaced;
end $$;

-- Inserts jobs of which some take turns. _route_of runs beside them. Returns the id of each job
-- that was not inserted, with the id of the one that stands for it.
create or replace function postbox.insert_in_line(
    _jobs postbox.new_job[], _routes jsonb, _route_of int[], _now timestamptz
) returns jsonb language plpgsql as $$
declare
    _turns postbox.turns[];
    _outdated jsonb;  -- by a later job of this dispatch
    _holders jsonb := '{}';
begin
    select array_agg(turn::postbox.turns) into _turns
    from (
        select j.id as job,
            postbox.unique_key(j.name, j.args, r.turn_ignores) as key,
            postbox.place_in_line(j.id, j.flow) as place,
            false as has_turn,
            r.in_sequence,
            greatest(j.ready_at, debounced.until) as due_at,
            debounced.latest_at,
            j.queue, j.flow, j.step
        from unnest(_jobs) with ordinality j
        join unnest(_route_of) with ordinality its (route, ordinality) using (ordinality)
        join rows from (jsonb_to_recordset(_routes) as (
            turn_ignores text[], in_sequence boolean, debounce float8, debounce_max float8
        )) with ordinality r on r.ordinality = its.route
        left join lateral (
            select _now + make_interval(secs => r.debounce) as until,
                greatest(
                    j.ready_at, coalesce(_now + make_interval(secs => r.debounce_max), 'infinity')
                ) as latest_at
            where r.debounce is not null and j.flow is null
        ) debounced on true
        where r.turn_ignores is not null
    ) turn;

    if _routes @? '$[*].debounce' then
        select coalesce(jsonb_object_agg(job, last), '{}') into _outdated
        from (
            select job, max(job) over (partition by key) as last
            from unnest(_turns) where latest_at is not null
        ) debounced
        where job < last;
        _turns := array(select t from unnest(_turns) t where not _outdated ? job::text);
        _holders := postbox.replace_waiting(_jobs, _turns);
        select _holders || coalesce(
            jsonb_object_agg(key, coalesce(_holders -> (value #>> '{}'), value)), '{}')
        into _holders from jsonb_each(_outdated);
    end if;

    select array_agg(job::postbox.new_job) into _jobs
    from (
        select id, lane,
            case when t.job is null then ready_at else 'infinity' end,
            priority, name, j.queue, args, j.flow, j.step, unique_key, unique_until, frees_key,
            limit_key, tags
        from unnest(_jobs) j left join unnest(_turns) t on t.job = j.id
        where not _holders ? id::text
    ) job;
    if _routes @? '$[*].unique_ignores' then
        _holders := _holders || postbox.insert_with_keys(_jobs, _now);
    else
        perform postbox.insert_without_keys(_jobs, _now);
    end if;
    perform postbox.add_turns(array(select t from unnest(_turns) t where not _holders ? job::text));
    return _holders;
end $$;

-- Puts locked jobs in line that should be and are not. One that is running keeps going. One
-- that is suspended runs when its turn comes, and then suspends itself again.
create or replace function postbox.line_up(_ids bigint[]) returns void language plpgsql as $$
declare
    _turns postbox.turns[];
begin
    select array_agg(turn::postbox.turns) into _turns
    from (
        select j.id as job,
            postbox.turn_key(k.route, j.args) as key,
            postbox.place_in_line(j.id, j.flow) as place,
            j.process is not null as has_turn,
            (k.route -> 'in_sequence')::boolean as in_sequence,
            case when j.awaits is null then j.ready_at else postbox.now() end as due_at,
            null::timestamptz as latest_at,
            j.queue, j.flow, j.step
        from postbox.live j join postbox.kinds k using (name)
        where j.id = any(_ids) and k.route ? 'turn_ignores'
            and not exists (select from postbox.turns where job between j.id and j.id)
    ) turn;
    update postbox.live set ready_at = 'infinity', awaits = null, held_by = null
    where id = any(array(select job from unnest(_turns) where not has_turn));
    perform postbox.add_turns(_turns);
end $$;

-- Lines up the jobs of these names that were queued before their class took turns, or before a
-- worker had recorded that it does. Those under a former name join the lines of the present one.
create or replace function postbox.line_up_earlier(_names text[]) returns void language plpgsql
set jit = off as $$
declare
    _unlined bigint[] := array(
        select id from postbox.live j
        where name = any(_names) and not exists (select from postbox.turns where job = j.id)
        for update);
    _former text[] := array(
        select name from postbox.kinds where name = any(_names) and name <> route ->> 'name');
    _renamed bigint[];
    _keys bytea[];
    _moved postbox.turns[];
begin
    select array_agg(t.job), array_agg(new.key) into _renamed, _keys
    from postbox.job_details j
    join postbox.turns t on t.job = j.id
    join postbox.kinds k using (name), postbox.turn_key(k.route, j.args_text) new (key)
    where _former <> '{}' and j.name = any(_former) and j.place <> 'history' and t.key <> new.key;
    if _unlined = '{}' and _renamed is null then
        return;
    end if;

    perform pg_advisory_xact_lock(postbox.turns_lock());
    perform postbox.line_up(_unlined);
    with moved as (
        update postbox.turns t set key = renamed.key
        from unnest(_renamed, _keys) renamed (job, key) where t.job = renamed.job
        returning t
    )
    select array_agg(t) into _moved from moved;
    perform postbox.note_changed_lines(_moved);
end $$;

-- Moves a locked job whose arguments were edited to the line that they call for. A stopped job
-- only leaves its own, since a retry lines it up.
create or replace function postbox.change_line(_job bigint, _key bytea)
returns void language plpgsql as $$
declare
    _old postbox.turns;
    _new postbox.turns;
    _ready_at timestamptz := (
        select case when awaits is null then ready_at else postbox.now() end
        from postbox.live where id = _job);
begin
    delete from postbox.turns where job = _job and key <> _key returning * into _old;
    if not found then
        return;
    end if;
    perform postbox.note_changed_lines(array[_old]);
    if _ready_at is null then
        return;
    end if;
    _new := _old;
    _new.key := _key;
    _new.has_turn := false;
    _new.due_at := case when _old.has_turn then _ready_at else _old.due_at end;
    update postbox.live set ready_at = 'infinity', awaits = null, held_by = null where id = _job;
    perform postbox.add_turns(array[_new]);
end $$;

-- Holds back the members that their flows have just started, until they have their turn too.
create or replace function postbox.await_turns(_flows bigint[], _steps int[], _now timestamptz)
returns void language plpgsql as $$
declare
    _turns postbox.turns[];
begin
    perform from postbox.turns where flow is not null order by flow limit 1;
    if not found then
        return;
    end if;
    with started as (
        update postbox.turns t set due_at = coalesce(nullif(due_at, 'infinity'), _now)
        where not has_turn and job = any(array(
            select member.job from unnest(_flows, _steps) s (flow, step), lateral (
                select job from postbox.turns where flow = s.flow and step = s.step offset 0
            ) member))
        returning t
    )
    select array_agg(t) into _turns from started;
    update postbox.live set ready_at = 'infinity'
    where id = any(array(select job from unnest(_turns)));
    perform postbox.note_changed_lines(_turns);
end $$;
