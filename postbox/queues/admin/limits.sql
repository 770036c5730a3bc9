-- name: record
-- A default never replaces a configured rule, and neither replaces an operator's.
insert into postbox.limits as l (name, rule, declared, configured)
select name, rule, rule, configured from jsonb_to_recordset($1) r (name text, rule jsonb, configured boolean) order by name
on conflict (name) do update set
    declared = excluded.rule, configured = excluded.configured, rule = case when l.overridden then l.rule else excluded.rule end
where (excluded.configured or not l.configured) and (l.declared, l.configured) <> (excluded.rule, excluded.configured)

-- name: rules
select jsonb_object_agg(name, rule) from postbox.limits

-- name: spend
select * from postbox.spend($1, $2, $3, $4, $5)

-- name: available
select least(
    case when held_until > now + make_interval(secs => $3) then 0 end,
    case when rule ? 'daily' then (postbox.budget_left(rule, u, $2, now)).free end,
    case when rule ? 'rate' then greatest(1, floor((rule -> 'rate')::int * $3 / (rule -> 'per')::float8)) end,
    2147483647)::bigint
from postbox.now() now, postbox.limits l left join postbox.limit_use u on u.name = l.name and u.key = ''
where l.name = $1

-- name: list
select l.name, rule, overridden,
    case when held_until > now then held_until end as held_until,
    case when held_until > now then hold_reason end as hold_reason,
    (select coalesce(sum(n), 0) from unnest(charged_at, charged) c (at, n)
        where at > now - make_interval(secs => (rule -> 'per')::float8)) as used_in_period,
    (select count(*) from postbox.live where id = any(holders) and process is not null) as running,
    case when day = today then used else 0 end as used_today,
    case when day = today then used_by else '{}' end as used_by,
    (today + 1)::timestamp at time zone (rule ->> 'timezone') as resets_at,
    case when day = today then round(used * 86400 / greatest(
        600, extract(epoch from now - (today::timestamp at time zone (rule ->> 'timezone'))))) else 0 end::bigint as forecast
from postbox.now() now, postbox.limits l left join postbox.limit_use u on u.name = l.name and u.key = '',
    lateral (select (now at time zone (rule ->> 'timezone'))::date as today) local
order by l.name

-- name: hold
select postbox.hold($1, $2, $3)

-- name: lift
update postbox.limits set held_until = null, hold_reason = null where name = $1 returning true

-- name: override
update postbox.limits set rule = coalesce($2::jsonb, declared), overridden = $2 is not null where name = $1 returning true

-- name: release_jobs
with released as (
    update postbox.live set ready_at = least(ready_at, postbox.now()), held_by = null, wait_reason = null
    where held_by = $1 and process is null
)
select pg_notify('postbox', '[]')
