-- name: list
select l.name, rule, overridden,
    case when held_until > now then held_until end as held_until,
    case when held_until > now then hold_reason end as hold_reason,
    (
        select coalesce(sum(n), 0) from unnest(charged_at, charged) charge (at, n)
        where at > now - make_interval(secs => (rule -> 'per')::float8)
    ) as used_in_period,
    (select count(*) from postbox.live where id = any(holders) and process is not null) as running,
    today.used as used_today,
    today.used_by,
    today.resets_at,
    round(today.used * 86400 / greatest(600, extract(epoch from now - today.began)))::bigint
        as forecast
from postbox.now() now, postbox.limits l
left join postbox.limit_use u on u.name = l.name and u.key = '',
lateral (
    select case when u.day = date then u.used else 0 end as used,
        case when u.day = date then u.used_by else '{}' end as used_by,
        date::timestamp at time zone (rule ->> 'timezone') as began,
        postbox.budget_reset(rule, now) as resets_at
    from postbox.budget_day(rule, now) date
) today
where not retired
order by l.name

-- name: hold
select postbox.hold($1, $2, $3)

-- name: lift
update postbox.limits set held_until = null, hold_reason = null where name = $1 returning true

-- name: override
update postbox.limits set rule = coalesce($2::jsonb, declared), overridden = $2 is not null
where name = $1 returning true

-- name: release_jobs
with released as (
    update postbox.live
    set ready_at = least(ready_at, postbox.now()), held_by = null, wait_reason = null
    where held_by = $1 and process is null
)
select pg_notify('postbox', '[]')
