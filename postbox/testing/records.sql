-- name: jobs
select id, name, args_text, queue, state, attempts, error, priority,
    coalesce(tags, '{}') as tags, flow, step, result,
    case
        when started_at is null then round(extract(epoch from ready_at - created_at), 3)::float8
    end as delay
from postbox.job_details order by id

-- name: flows
select id, parent, step, kind, name, allow_failures, callbacks from postbox.flows order by id

-- name: until_next
-- Seconds until a job of the queues $1 falls due, or a limit that refuses one opens.
with waiting as (
    select * from postbox.live j where process is null and ready_at < 'infinity'
        and queue = any($1::text[]) is not false
        and not exists (select from postbox.queues where name = j.queue and paused)
)
select date_part('epoch', min(at) - postbox.now()) from (
    select ready_at as at from waiting where ready_at > postbox.now()
    union all
    -- A process also spreads a rate evenly, unseen by the database, so an open rate counts too.
    select case
        when free = 0 then opens_at
        when l.rule ? 'rate' and not l.rule ? 'per_key' then postbox.now()
            + make_interval(secs => (l.rule -> 'per')::float8 / (l.rule -> 'rate')::float8)
    end
    from (select distinct name, limit_key from waiting where ready_at <= postbox.now()) j
    join postbox.kinds k using (name) join postbox.limits l on l.name = any(k.limits),
        lateral (
            select free, opens_at from postbox.allowances_of(array[l.name], j.limit_key)
            order by free, opens_at desc nulls last limit 1
        ) tightest
) moments

-- name: ready
select distinct name from postbox.jobs
where state = 'ready' and queue = any($1::text[]) is not false
