-- name: rules
select postbox.rules()

-- name: spend
select * from postbox.spend($1, $2, $3, $4, $5)

-- name: available
select least(
    case when held_until > now + make_interval(secs => $3) then 0 end,
    case when rule ? 'daily' then (postbox.budget_left(rule, u, $2, now)).free end,
    case when rule ? 'rate' then
        greatest(1, floor((rule -> 'rate')::int * $3 / (rule -> 'per')::float8))
    end,
    2147483647)::bigint
from postbox.now() now, postbox.limits l
left join postbox.limit_use u on u.name = l.name and u.key = ''
where l.name = $1

-- name: revive
update postbox.limits set retired = false where retired and name = any($1::text[])

-- name: record
-- A default never replaces a configured rule, and neither replaces an operator's.
insert into postbox.limits as l (name, rule, declared, configured)
select name, rule, rule, configured
from jsonb_to_recordset($1) r (name text, rule jsonb, configured boolean) order by name
on conflict (name) do update set
    declared = excluded.rule,
    configured = excluded.configured,
    rule = case when l.overridden then l.rule else excluded.rule end
where (excluded.configured or not l.configured)
    and (l.declared, l.configured) <> (excluded.rule, excluded.configured)
