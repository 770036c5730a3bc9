-- Claiming. A track is one priority of one lane: a range of the claim index.

-- The first unclaimed job of every track.
create or replace function postbox.track_heads() returns table (
    lane bigint, priority int, queue text, name text, keyed boolean, crashes int,
    ready_at timestamptz, id bigint
) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
#variable_conflict use_column
begin
    return query
    with recursive heads as (
        (
            select lane, priority, queue, name, limit_key, crashes, ready_at, id from postbox.live
            where lane is not null and process is null
            order by lane, priority, ready_at, id limit 1
        )
        union all
        select later.* from heads, lateral (
            select lane, priority, queue, name, limit_key, crashes, ready_at, id from postbox.live
            where lane is not null and process is null
                and (lane, priority) > (heads.lane, heads.priority)
            order by lane, priority, ready_at, id limit 1
        ) later
    )
    select lane, priority, queue, name, limit_key is not null, coalesce(crashes, 0), ready_at, id
    from heads where ready_at < 'infinity';
end $$;

-- Every claim holds this lock shared. Whoever takes a process's jobs away holds it alone.
create or replace function postbox.check_claimant(_process bigint, _epoch int)
returns void language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(_process);
    perform from postbox.processes where id = _process and epoch = _epoch and not dead;
    if not found then
        raise object_not_in_prerequisite_state using message = 'this process has lost its lease';
    end if;
end $$;

-- What a job's earlier runs have used up, or null if it has had none.
create or replace function postbox.earlier_runs(
    _failures int, _interruptions int, _retrying_for float8
)
returns float8[] language sql immutable as $$
    select case when _failures > 0 or _retrying_for is not null then
        array[_failures, coalesce(_interruptions, 0), coalesce(_retrying_for, 0)]
    end
$$;

-- Claims rows that the caller has locked. Returns them by track, or with _by_key by key.
create or replace function postbox.take(
    _process bigint, _rows tid[], _now timestamptz, _by_key boolean default false
) returns table (
    lane bigint, priority int, ids bigint[], args text, earlier_runs json, keys text[],
    in_flows boolean, waited float8, first_at timestamptz, last_at timestamptz
) language plpgsql as $$
#variable_conflict use_column
begin
    if _rows is null or _rows = '{}' then
        return;
    end if;
    return query
    with taken as (
        update postbox.live set
            process = _process,
            started_at = _now,
            unique_key = case when frees_key then null else unique_key end
        where ctid = any(_rows)
        returning lane, priority, case when _by_key then limit_key end as part, ready_at, id, args,
            postbox.earlier_runs(failures, interruptions, retrying_for) as earlier, limit_key, flow
    )
    select lane, priority, array_agg(id), string_agg(args, E'\n'),
        json_object_agg(id, earlier) filter (where earlier is not null),
        array_agg(limit_key::text collate "default") filter (where limit_key is not null),
        count(flow) > 0, date_part('epoch', sum(_now - ready_at)), min(ready_at), max(ready_at)
    from (select * from taken order by lane, priority, part, ready_at, id) in_order
    group by lane, priority, part;
end $$;

-- Claims up to _calls handler calls from tracks, in the order given. Returns a row for each track
-- that it reached. A last chunk that is not full stays until its oldest job has waited _chunk_wait.
create or replace function postbox.claim_tracks(
    _process bigint, _calls int, _queues text[], _lanes bigint[], _priorities int[],
    _from_at timestamptz[], _from_id bigint[], _chunk int default 1, _chunk_wait float8 default 0
) returns setof postbox.claimed language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _most int := _calls * _chunk;
    _paused text[] := array(select name from postbox.queues where paused);
    _rows tid[];
    _cut_track int;  -- the one in which the claim became full
    _whole int;      -- rows in full chunks
    _fill_until timestamptz;
begin
    select array_agg(place), case when count(*) = _most then max(n) end into _rows, _cut_track
    from (
        select job.place, t.n
        from unnest(_queues, _lanes, _priorities, _from_at, _from_id)
            with ordinality t (queue, lane, priority, from_at, from_id, n),
        lateral (
            select ctid as place from postbox.live
            where lane = t.lane and priority = t.priority and process is null
                and (ready_at, id) >= (t.from_at, t.from_id) and ready_at <= _now
            order by ready_at, id limit _most for update skip locked
        ) job
        where t.queue <> all(_paused)
        limit _most
    ) locked;

    _whole := cardinality(_rows) - cardinality(_rows) % _chunk;
    if _whole < cardinality(_rows) then
        select ready_at + make_interval(secs => _chunk_wait) into _fill_until from postbox.live
        where ctid = _rows[_whole + 1] and ready_at + make_interval(secs => _chunk_wait) > _now;
        if found then
            _rows := _rows[:_whole];
        end if;
    end if;

    return query
    select t.n::int, b.ids, b.args, b.earlier_runs, null::text[], b.in_flows, _now, b.waited,
        b.first_at, b.last_at, coalesce(_fill_until, next.ready_at), next.id, null::text, null::text
    from unnest(_queues, _lanes, _priorities) with ordinality t (queue, lane, priority, n)
    left join postbox.take(_process, _rows, _now) b using (lane, priority)
    left join lateral (
        -- What is due but locked belongs to someone else. The next survey finds it if they let go.
        select ready_at, id from postbox.live
        where lane = t.lane and priority = t.priority and process is null
            and (ready_at, id) > (
                case when t.n = _cut_track then b.last_at else _now end,
                case when t.n = _cut_track then b.ids[cardinality(b.ids)]
                    else 9223372036854775807 end)
            and ready_at < 'infinity' and t.queue <> all(_paused) and _fill_until is null
        order by ready_at, id limit 1
    ) next on true
    where t.n <= coalesce(_cut_track, t.n)
    order by t.n;
end $$;

-- `claim_tracks` for a worker, from tracks without limits or chunks.
create or replace function postbox.claim(
    _process bigint, _epoch int, _calls int, _queues text[], _lanes bigint[], _priorities int[],
    _from_at timestamptz[], _from_id bigint[]
) returns setof postbox.claimed language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off set random_page_cost = 0.1 set work_mem = '32MB' as $$
begin
    perform postbox.check_claimant(_process, _epoch);
    return query select * from postbox.claim_tracks(
        _process, _calls, _queues, _lanes, _priorities, _from_at, _from_id);
end $$;

-- Leases jobs to a worker outside any process of ours. Each lease is a row of postbox.processes,
-- under the next of _leases, so that it is fenced and reaped like any other claim.
create or replace function postbox.lease_remote(
    _lanes bigint[], _leases bigint[], _holder text, _seconds float8
) returns table (lease bigint, id bigint, expires_at timestamptz, name text, args text)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
    _track record;
    _claimed postbox.claimed;
    _given int := 0;
    _now timestamptz := postbox.now();
begin
    perform postbox.reap(p.id, p.seen_at) from postbox.processes p
    where remote and p.expires_at < _now order by p.expires_at limit 500;
    perform postbox.give_turns();
    _now := postbox.now();
    for _track in
        with recursive heads as (
            select head.* from unnest(_lanes) asked, lateral (
                select j.lane, j.priority, j.ready_at, j.id, j.queue, j.name from postbox.live j
                where j.lane = asked and j.process is null
                order by j.lane, j.priority, j.ready_at, j.id limit 1
            ) head
            union all
            select later.* from heads, lateral (
                select j.lane, j.priority, j.ready_at, j.id, j.queue, j.name from postbox.live j
                where j.lane = heads.lane and j.priority > heads.priority and j.process is null
                order by j.lane, j.priority, j.ready_at, j.id limit 1
            ) later
        )
        select * from heads where ready_at <= _now order by priority desc, ready_at
    loop
        while _given < cardinality(_leases) loop
            lease := _leases[_given + 1];
            select * into _claimed from postbox.claim_tracks(
                lease, 1, array[_track.queue], array[_track.lane], array[_track.priority],
                array[_track.ready_at], array[_track.id]);
            exit when _claimed.ids is null;
            id := _claimed.ids[1];
            expires_at := _claimed.started_at + make_interval(secs => _seconds);
            name := _track.name;
            args := _claimed.args;
            insert into postbox.processes (id, remote, host, expires_at, job)
            values (lease, true, _holder, expires_at, id);
            _given := _given + 1;
            return next;
        end loop;
    end loop;
end $$;
