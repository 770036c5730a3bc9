-- Lock order, everywhere: a process's advisory lock; limit_use rows (unkeyed by name, then by key and name);
-- running jobs; root flows by id; jobs that have not started. What still deadlocks is retried.

-- What is left today for one share of a budget. Other shares' unspent parts are kept for them, and given up
-- evenly over the last four hours of the day.
create or replace function postbox.budget_left(
    _rule jsonb, _use postbox.limit_use, _share text, _now timestamptz, out free bigint, out opens_at timestamptz
) language plpgsql stable as $$
declare
    _daily bigint := _rule -> 'daily';
    _today date := _now at time zone (_rule ->> 'timezone');
    _reset timestamptz := (_today + 1)::timestamp at time zone (_rule ->> 'timezone');
    _kept bigint;
begin
    if _use.day is distinct from _today then
        _use.used := 0;
        _use.used_by := '{}';
    end if;
    select coalesce(ceil(
        sum(greatest(0, floor(_daily * value::numeric / 100) - coalesce((_use.used_by -> key)::bigint, 0)))
        * least(1, greatest(0, extract(epoch from _reset - _now) - 900) / 13500)), 0)
    into _kept from jsonb_each(_rule -> 'shares') where key is distinct from _share;
    free := greatest(0, _daily - _use.used - _kept);
    opens_at := case when _kept > 0 and _use.used < _daily
        then least(_reset, greatest(_reset - interval '4 hours', _now) + interval '5 minutes') else _reset end;
end $$;

-- How many charges a limit can give now; when that is under _units, also why and when to look again.
-- It only reads: whoever charges must hold the limit_use row first.
create or replace function postbox.allowance(
    _name text, _key text, _share text, _units int, _starts boolean, _rate_only boolean default false,
    out free bigint, out opens_at timestamptz, out reason text
) language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _limit postbox.limits;
    _use postbox.limit_use;
    _rate int;
    _per interval;
    _found record;
begin
    select * into _limit from postbox.limits where name = _name;
    if not found then
        select 0, format('no process has defined limit %s', _name) into free, reason;
        return;
    elsif _limit.held_until > _now then
        select 0, _limit.held_until, format('limit %s is held: %s', _name, _limit.hold_reason) into free, opens_at, reason;
        return;
    end if;
    select * into _use from postbox.limit_use where name = _name and key = _key;
    free := 2147483647;

    if _limit.rule ? 'daily' and not _rate_only then
        _found := postbox.budget_left(_limit.rule, _use, _share, _now);
        free := least(free, _found.free);
        if free < _units then
            opens_at := _found.opens_at;
            reason := format('the daily budget of %s is spent', _name) || coalesce(' for ' || _share, '');
            return;
        end if;
    end if;

    if _starts and _limit.rule ? 'concurrency' then
        -- Holders are checked against their claims, so a slot needs no release and a crash leaks none.
        free := least(free, (_limit.rule -> 'concurrency')::int
            - (select count(*) from postbox.live where id = any(_use.holders) and process is not null));
        if free < 1 then
            select 0, format('limit %s allows %s at once', _name, _limit.rule -> 'concurrency') into free, reason;
            return;
        end if;
    end if;

    _rate := _limit.rule -> 'rate';
    if _rate is not null then
        _per := make_interval(secs => (_limit.rule -> 'per')::float8);
        -- The window is 3% longer than asked, since a handler starts a little after its charge.
        select coalesce(sum(n), 0) as total, min(at) + _per * 1.03 as frees_at,
            coalesce(sum(n) filter (where at > _now - _per * 0.035), 0) as lately, max(at) + _per * 0.035 as calm_at
        into _found from unnest(_use.charged_at, _use.charged) c (at, n) where at > _now - _per * 1.03;
        free := least(free, _rate - _found.total);
        opens_at := _found.frees_at;
        -- Hosts do not pace each other. Without this, their bursts would leave the margin as a gap.
        if free >= _units and not _limit.rule ? 'per_key' then
            free := least(free, greatest(_units, _rate / 10) - _found.lately);
            opens_at := _found.calm_at;
        end if;
        if free < _units then
            free := greatest(free, 0);
            reason := format('limit %s allows %s in %s s', _name, _rate, trim_scale((_limit.rule -> 'per')::numeric));
            return;
        end if;
    end if;
    opens_at := null;
end $$;

create or replace function postbox.lock_limits(_names text[], _key text) returns void language plpgsql as $$
begin
    insert into postbox.limit_use as l (name, key) select name, _key from unnest(_names) name order by name
    on conflict (name, key) do update set used = l.used where false;
end $$;

create or replace function postbox.charge(
    _name text, _key text, _share text, _units int, _holders bigint[], _rate_only boolean default false
) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _rule jsonb := (select rule from postbox.limits where name = _name);
    _per float8 := _rule -> 'per';
    _today date := _now at time zone (_rule ->> 'timezone');
    _use postbox.limit_use;
begin
    select * into _use from postbox.limit_use where name = _name and key = _key;
    if _rule ? 'rate' then
        -- Charges within a hundredth of the period merge into the latest, which keeps the row small.
        select array_agg(at), array_agg(n) into _use.charged_at, _use.charged from (
            select max(at) as at, sum(n) as n
            from unnest(_use.charged_at || _now, _use.charged || _units) c (at, n)
            where at > _now - make_interval(secs => _per * 1.03)
            group by floor(date_part('epoch', at) * 100 / _per)
        ) merged;
    end if;
    if _rule ? 'concurrency' and _holders is not null then
        _use.holders := array(select id from postbox.live where id = any(_use.holders || _holders) and process is not null);
    end if;
    if _use.day is distinct from _today then
        _use.used := 0;
        _use.used_by := '{}';
    end if;
    if _share is not null then
        _use.used_by[_share] := to_jsonb(coalesce((_use.used_by -> _share)::bigint, 0) + _units);
    end if;
    update postbox.limit_use set
        charged_at = _use.charged_at, charged = _use.charged, holders = _use.holders, day = _today,
        used = _use.used + _units * (not _rate_only)::int, used_by = _use.used_by,
        stale_at = _now + greatest(make_interval(secs => _per * 2), case when _rule ? 'daily' then interval '2 days' end)
    where name = _name and key = _key;
end $$;

-- Charges a running job's further request. A null reason means that it was granted.
create or replace function postbox.spend(
    _name text, _job bigint, _share text, _units int, _rate_only boolean,
    out reason text, out wait float8, out brief boolean
) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    _limit postbox.limits;
    _key text := '';
    _allowed record;
begin
    select * into _limit from postbox.limits where name = _name;
    if _limit.rule ? 'per_key' then
        _key := coalesce((select limit_key from postbox.live where id = _job), '');
    end if;
    perform postbox.lock_limits(array[_name], _key);
    _allowed := postbox.allowance(_name, _key, _share, _units, false, _rate_only);
    reason := _allowed.reason;
    if reason is null then
        perform postbox.charge(_name, _key, _share, _units, null, _rate_only);
    else
        wait := date_part('epoch', _allowed.opens_at - postbox.now());
        brief := starts_with(reason, format('limit %s allows', _name));
    end if;
end $$;

-- Stops a limit for everyone, until its daily reset if no time is given. Returns the seconds left.
create or replace function postbox.hold(_name text, _reason text, _seconds float8) returns float8 language sql as $$
    update postbox.limits set hold_reason = _reason, held_until = greatest(held_until, coalesce(
        postbox.now() + make_interval(secs => _seconds),
        ((postbox.now() at time zone (rule ->> 'timezone'))::date + 1)::timestamp at time zone (rule ->> 'timezone')))
    where name = _name
    returning date_part('epoch', held_until - postbox.now())
$$;

-- The circuit breaker: enough failures within a limit's period hold it for a rest.
create or replace function postbox.count_failure(_names text[]) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _limit postbox.limits;
begin
    for _limit in
        update postbox.limits set failed_at = array(
            select at from unnest(failed_at || _now) at where at > _now - make_interval(secs => (rule -> 'per')::float8))
        where name = any(_names) and rule ? 'failures' returning *
    loop
        if cardinality(_limit.failed_at) >= (_limit.rule -> 'failures')::int then
            perform postbox.hold(
                _limit.name, format('%s failures tripped its breaker', cardinality(_limit.failed_at)),
                (_limit.rule -> 'rest')::float8);
            update postbox.limits set failed_at = '{}' where name = _limit.name;
        end if;
    end loop;
end $$;
