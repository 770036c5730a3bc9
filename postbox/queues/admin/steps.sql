-- name: select
select ordinal, kind, name, number, started_at, finished_at, until, flow, error,
    case when error is null then value end as result,
    case when finished_at is null then 'waiting' when error is null then 'succeeded' else 'failed'
    end as state
from postbox.steps where job = $1 and ordinal > $2 order by ordinal limit $3

-- name: secrets
-- The secret arguments of job $1, and of the jobs in the flows $2 that it has run.
select coalesce(jsonb_agg(j.args -> field), '[]')
from (
    select name, args from postbox.job_details where id = $1
    union all
    select name, args from postbox.job_details
    where flow = any(array(select id from postbox.flows where root = any($2::bigint[])))
) j
join postbox.kinds k on k.name = j.name, unnest(k.secret) field

-- name: unread
select topic, count(*) from postbox.messages where job = $1 group by topic order by topic

-- name: exists
select exists (select from postbox.steps where job = $1 and ordinal = $2)

-- name: retry_from
select job, holder from postbox.retry_from_step($1, $2)
