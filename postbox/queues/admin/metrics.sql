-- name: now
select postbox.now()

-- name: series
select at, coalesce(started, 0) as started, coalesce(succeeded, 0) as succeeded, coalesce(retried, 0) as retried,
    coalesce(failed, 0) as failed, coalesce(run_seconds, 0) as run_seconds, coalesce(wait_seconds, 0) as wait_seconds
from generate_series($1::timestamptz, $2::timestamptz - $3::interval, $3) at left join (
    select date_bin($3, minute, $1) as at, sum(started)::bigint as started, sum(succeeded)::bigint as succeeded,
        sum(retried)::bigint as retried, sum(failed)::bigint as failed, sum(run_seconds) as run_seconds,
        sum(wait_seconds) as wait_seconds
    from postbox.minutes
    where minute >= $1 and minute < $2 and ($4::text is null or queue = $4) and ($5::text is null or name = $5)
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
