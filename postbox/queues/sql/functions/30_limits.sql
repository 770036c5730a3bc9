-- Limits: what they allow, and charging them.

-- A rate's window is this much longer than asked, since a call starts a little after its charge.
create or replace function postbox.rate_margin() returns float8 language sql immutable as $$
    select 0.03::float8
$$;

create or replace function postbox.rate_window(_rule jsonb)
returns interval language sql immutable as $$
    select make_interval(secs => (_rule -> 'per')::float8 * (1 + postbox.rate_margin()))
$$;

-- Every limit's rule, with the seconds of its margin.
create or replace function postbox.rules() returns jsonb language sql stable as $$
    select coalesce(jsonb_object_agg(
        name, rule || jsonb_build_object('margin', (rule -> 'per')::float8 * postbox.rate_margin())
    ), '{}')
    from postbox.limits
$$;

create or replace function postbox.budget_day(_rule jsonb, _now timestamptz)
returns date language sql stable as $$
    select (_now at time zone (_rule ->> 'timezone'))::date
$$;

create or replace function postbox.budget_reset(_rule jsonb, _now timestamptz)
returns timestamptz language sql stable as $$
    select (postbox.budget_day(_rule, _now) + 1)::timestamp at time zone (_rule ->> 'timezone')
$$;

-- What is left today for one share of a budget. Other shares' unspent parts are kept for them, and
-- given up evenly from four hours before the reset until a quarter of an hour before it.
create or replace function postbox.budget_left(
    _rule jsonb, _use postbox.limit_use, _share text, _now timestamptz,
    out free bigint, out opens_at timestamptz
) language plpgsql stable as $$
declare
    _daily bigint := _rule -> 'daily';
    _reset timestamptz := postbox.budget_reset(_rule, _now);
    _giving_from timestamptz := _reset - interval '4 hours';
    _giving_until timestamptz := _reset - interval '15 minutes';
    _still_kept numeric := least(1, greatest(0,
        extract(epoch from _giving_until - _now)
            / extract(epoch from _giving_until - _giving_from)));
    _kept bigint;
begin
    if _use.day is distinct from postbox.budget_day(_rule, _now) then
        _use.used := 0;
        _use.used_by := '{}';
    end if;
    select coalesce(ceil(_still_kept * sum(greatest(
        0, floor(_daily * value::numeric / 100) - coalesce((_use.used_by -> key)::bigint, 0)))), 0)
    into _kept
    from jsonb_each(_rule -> 'shares') where key is distinct from _share;
    free := greatest(0, _daily - _use.used - _kept);
    opens_at := _reset;
    if _kept > 0 and _use.used < _daily then
        opens_at := least(_reset, greatest(_giving_from, _now) + interval '5 minutes');
    end if;
end $$;

-- How many charges each bound of a limit can give now, and when it gives more. It only reads:
-- whoever charges must lock the limit first. PostgreSQL inlines it, so it is cheap for each key.
create or replace function postbox.allowances(
    _limit postbox.limits, _use postbox.limit_use, _share text, _units int, _now timestamptz
) returns table (bound text, free bigint, opens_at timestamptz) language sql stable as $$
    select 'undefined', 0::bigint, null::timestamptz where _limit.name is null
    union all
    select 'hold', 0, _limit.held_until where _limit.held_until > _now
    union all
    select 'budget', budget.free, budget.opens_at
    from postbox.budget_left(_limit.rule, _use, _share, _now) budget
    where _limit.rule ? 'daily'
    union all
    -- Holders are checked against their claims, so a slot needs no release and a crash leaks none.
    select 'concurrency', greatest(0, (_limit.rule -> 'concurrency')::int - (
        select count(*) from postbox.live
        where id = any(_use.holders) and process is not null and completed_at is null
    )), null
    where _limit.rule ? 'concurrency'
    union all
    select 'rate', greatest(0, (_limit.rule -> 'rate')::int - coalesce(sum(n), 0)),
        min(at) + postbox.rate_window(_limit.rule)
    from unnest(_use.charged_at, _use.charged) charge (at, n)
    where at > _now - postbox.rate_window(_limit.rule)
    having _limit.rule ? 'rate'
    union all
    -- Hosts do not pace each other, so their bursts could leave the margin as a gap. A tenth of the
    -- rate may therefore be charged in a span that is a little longer than the margin.
    select 'rate',
        greatest(0, greatest(_units, (_limit.rule -> 'rate')::int / 10) - coalesce(sum(n), 0)),
        max(at + span)
    from make_interval(secs => (_limit.rule -> 'per')::float8 * postbox.rate_margin() * 7 / 6) span,
        unnest(_use.charged_at, _use.charged) charge (at, n)
    where at > _now - span
    having _limit.rule ? 'rate' and not _limit.rule ? 'per_key'
$$;

create or replace function postbox.refusal_text(
    _name text, _limit postbox.limits, _bound text, _share text
) returns text language sql stable as $$
    select case _bound
        when 'undefined' then format('no process has defined limit %s', _name)
        when 'hold' then format('limit %s is held: %s', _name, _limit.hold_reason)
        when 'budget' then
            format('the daily budget of %s is spent', _name) || coalesce(' for ' || _share, '')
        when 'concurrency' then
            format('limit %s allows %s at once', _name, _limit.rule -> 'concurrency')
        when 'rate' then format(
            'limit %s allows %s in %s s',
            _name, _limit.rule -> 'rate', trim_scale((_limit.rule -> 'per')::numeric))
    end
$$;

-- `allowances` of limits by name, with the words for a refusal. _key counts where a limit has keys.
create or replace function postbox.allowances_of(
    _names text[], _key text, _share text default null, _units int default 1
) returns table (name text, bound text, free bigint, opens_at timestamptz, refusal text)
language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _limit postbox.limits;
    _use postbox.limit_use;
begin
    foreach name in array coalesce(_names, '{}') loop
        select * into _limit from postbox.limits l where l.name = allowances_of.name;
        select * into _use from postbox.limit_use u
        where u.name = _limit.name
            and u.key = case when _limit.rule ? 'per_key' then _key else '' end;
        return query
        select allowances_of.name, a.bound, a.free, a.opens_at,
            case when a.free < _units then
                postbox.refusal_text(allowances_of.name, _limit, a.bound, _share)
            end
        from postbox.allowances(_limit, _use, _share, _units, _now) a;
    end loop;
end $$;

-- A limit's row without a key is the lock for all its keys.
create or replace function postbox.lock_limits(_names text[]) returns void language plpgsql as $$
begin
    insert into postbox.limit_use as l (name, key) select name, '' from unnest(_names) name
    order by name
    on conflict (name, key) do update set used = l.used where false;
end $$;

-- Charges _units for each of _keys, which may repeat. _holders, beside them, take a slot each.
create or replace function postbox.charge(
    _name text, _keys text[], _holders bigint[],
    _units int default 1, _share text default null, _rate_only boolean default false
) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _rule jsonb := (select rule from postbox.limits where name = _name);
    _per float8 := _rule -> 'per';
    _has_rate boolean := _rule ? 'rate';
    _has_slots boolean := _rule ? 'concurrency' and _holders is not null;
    _today date := postbox.budget_day(_rule, _now);
    _stale_at timestamptz := _now + greatest(
        make_interval(secs => _per * 2), case when _rule ? 'daily' then interval '2 days' end);
begin
    insert into postbox.limit_use as u (
        name, key, charged_at, charged, holders, day, used, used_by, stale_at)
    select _name, key,
        case when _has_rate then array[_now] else '{}' end,
        case when _has_rate then array[units] else '{}' end,
        case when _has_slots then holders else '{}' end,
        _today,
        case when _rate_only then 0 else units end,
        case when _share is null then '{}' else jsonb_build_object(_share, units) end,
        _stale_at
    from (
        select key, count(*)::int * _units as units, array_agg(holder) as holders
        from unnest(_keys, _holders) charge (key, holder) group by key
    ) asked
    on conflict (name, key) do update set
        -- Charges within a hundredth of the period merge, which keeps the row small.
        (charged_at, charged) = (
            select coalesce(array_agg(at), '{}'), coalesce(array_agg(n), '{}') from (
                select max(at) as at, sum(n) as n
                from unnest(u.charged_at || excluded.charged_at, u.charged || excluded.charged)
                    charge (at, n)
                where at > _now - postbox.rate_window(_rule)
                group by floor(date_part('epoch', at) * 100 / _per)
            ) merged
            where _has_rate),
        holders = case when not _has_slots then u.holders else excluded.holders || array(
            select id from postbox.live
            where id = any(u.holders) and process is not null and id <> all(excluded.holders)
        ) end,
        day = _today,
        used = excluded.used + case when u.day = _today then u.used else 0 end,
        used_by = case
            when u.day is distinct from _today then excluded.used_by
            when _share is null then u.used_by
            else u.used_by || jsonb_build_object(_share,
                coalesce((u.used_by -> _share)::bigint, 0) + (excluded.used_by -> _share)::bigint)
        end,
        stale_at = _stale_at;
end $$;

-- Charges a running job's further request, unless `refused_by` names a bound.
create or replace function postbox.spend(
    _name text, _job bigint, _share text, _units int, _rate_only boolean,
    out refused_by text, out reason text, out wait float8
) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    _key text := '';
begin
    if exists (select from postbox.limits where name = _name and rule ? 'per_key') then
        _key := coalesce((select limit_key from postbox.live where id = _job), '');
    end if;
    perform postbox.lock_limits(array[_name]);
    select bound, refusal, date_part('epoch', opens_at - postbox.now())
    into refused_by, reason, wait
    from postbox.allowances_of(array[_name], _key, _share, _units)
    where free < _units and bound <> 'concurrency' and not (bound = 'budget' and _rate_only)
    order by bound = 'rate', opens_at desc limit 1;
    if not found then
        perform postbox.charge(_name, array[_key], null, _units, _share, _rate_only);
    end if;
end $$;

-- Stops a limit for everyone, until its daily reset if no time is given. Returns the seconds left.
create or replace function postbox.hold(_name text, _reason text, _seconds float8)
returns float8 language sql as $$
    update postbox.limits set
        hold_reason = _reason,
        held_until = greatest(held_until, coalesce(
            postbox.now() + make_interval(secs => _seconds),
            postbox.budget_reset(rule, postbox.now())))
    where name = _name
    returning date_part('epoch', held_until - postbox.now())
$$;

-- The circuit breaker: enough failures within a limit's period hold it for a rest.
-- _names has a limit's name once for each failure.
create or replace function postbox.count_failures(_names text[]) returns void language plpgsql as $$
declare
    _now timestamptz := postbox.now();
    _limit postbox.limits;
begin
    for _limit in
        update postbox.limits set failed_at = array(
            select at from unnest(failed_at) at
            where at > _now - make_interval(secs => (rule -> 'per')::float8)
        ) || array_fill(_now, array[cardinality(array_positions(_names, name))])
        where name = any(_names) and rule ? 'failures'
        returning *
    loop
        continue when cardinality(_limit.failed_at) < (_limit.rule -> 'failures')::int;
        perform postbox.hold(
            _limit.name,
            format('%s failures tripped its breaker', cardinality(_limit.failed_at)),
            (_limit.rule -> 'rest')::float8);
        update postbox.limits set failed_at = '{}' where name = _limit.name;
    end loop;
end $$;
