-- name: now
select postbox.now()

-- name: series
with span as (select date_bin($1, postbox.now(), '2000-01-01') - $1 * ($2::int - 1) as start)
select at, coalesce(started, 0) as started, coalesce(succeeded, 0) as succeeded, coalesce(retried, 0) as retried,
    coalesce(failed, 0) as failed, coalesce(run_seconds, 0) as run_seconds, coalesce(wait_seconds, 0) as wait_seconds
from span cross join generate_series(start, start + $1 * ($2 - 1), $1) at left join (
    select date_bin($1, minute, '2000-01-01') as at, sum(started)::bigint as started, sum(succeeded)::bigint as succeeded,
        sum(retried)::bigint as retried, sum(failed)::bigint as failed, sum(run_seconds) as run_seconds,
        sum(wait_seconds) as wait_seconds
    from postbox.minutes
    where minute >= (select start from span) and ($3::text is null or queue = $3) and ($4::text is null or name = $4)
    group by 1
) sums using (at)
order by at

-- name: between
select queue, name, sum(started)::bigint as started, sum(succeeded)::bigint as succeeded, sum(retried)::bigint as retried,
    sum(failed)::bigint as failed, sum(run_seconds) as run_seconds, sum(wait_seconds) as wait_seconds
from postbox.minutes where minute >= $1 and minute < $2
group by queue, name order by started desc, queue, name

-- name: obstacles
select * from (
    select queue, name, postbox.obstacle(queue, name, null) as reason, date_part('epoch', now - min(ready_at)) as seconds
    from postbox.now() now, postbox.survey() where ready_at <= now group by queue, name, now
) due
where reason is not null order by seconds desc
