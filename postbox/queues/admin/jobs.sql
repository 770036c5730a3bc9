-- name: select
-- Secret arguments are masked here, so that no caller can show one.
-- `secrets` is for masking them in the result.
select id, j.name, queue,
    args || coalesce((
        select jsonb_object_agg(field, '********') from jsonb_object_keys(args) field
        where field = any(k.secret) or {secrets_unknown}
    ), '{}') as args,
    state, wait_reason, attempts, error, created_at, started_at, finished_at,
    priority, ready_at, tags, flow, progress, result,
    (select jsonb_agg(args -> field) from unnest(k.secret) field where result is not null)
        as secrets
from (select * from postbox.job_details j where {conditions} order by id desc limit {limit}) j
left join postbox.kinds k on k.name = j.name order by id desc

-- name: holder
select id from postbox.live
where unique_key = postbox.unique_key($1, $2, $3::text[])
    and (unique_until is null or unique_until > (select postbox.now()))

-- name: failures
select name, cause, count(*) as jobs, min(finished_at) as first_at, max(finished_at) as last_at,
    max(id) as last_id,
    (sum(count(*)) over ())::bigint as total
from postbox.stopped where state = 'failed'
group by name, cause order by jobs desc, last_id desc limit $1

-- name: count_failed
select count(*) from postbox.stopped where state = 'failed'

-- name: count
select count(*) from (select from postbox.job_details j where {conditions} limit {limit}) matching

-- name: attempts
select attempt, started_at, at as failed_at, error, traceback
from postbox.errors where job = $1 order by at

-- name: ahead
select count(*) from (
    select from postbox.live me, postbox.track_heads() head, lateral (
        select from postbox.live j
        where j.lane = head.lane and j.priority = head.priority and j.process is null
            and (j.ready_at, j.id) < (
                case when head.priority = me.priority then me.ready_at
                    else (select postbox.now()) end,
                me.id)
        order by j.ready_at, j.id limit $2) earlier
    where me.id = $1 and head.queue = me.queue and head.priority >= me.priority
    limit $2
) ahead

-- name: outcome
-- A job that has completed may yet return its result.
select case when place = 'live' then 'running' else state end as state, result, error
from postbox.job_details where id = $1
union all select state, null, format('%s %s', kind, state) from postbox.flows where id = $1

-- name: retry
select job, holder from postbox.retry($1)

-- name: cancel
select postbox.cancel($1)

-- name: cancel_unstarted
select postbox.cancel($1, false)

-- name: run_now
select postbox.run_now($1)

-- name: delete
with stopped as (delete from postbox.stopped where id = any($1::bigint[]) returning id),
    succeeded as (delete from postbox.history where id = any($1::bigint[]) returning id),
    gone as (select id from stopped union all select id from succeeded),
    errors as (delete from postbox.errors where job in (select id from gone)),
    logs as (delete from postbox.logs where job in (select id from gone))
select array(select id from gone),
    postbox.forget_steps(array(select id from gone)),
    postbox.end_turns(array(select id from stopped))

-- name: give_turns
select postbox.give_turns()
