-- name: now
select postbox.now()

-- name: sums
-- At step $1 from $2 until $3, for queue $4, name $5 and host $6 where these are given.
select {by},
    sum(started)::bigint as started,
    sum(succeeded)::bigint as succeeded,
    sum(retried)::bigint as retried,
    sum(failed)::bigint as failed,
    sum(run_seconds) as run_seconds,
    sum(wait_seconds) as wait_seconds
from postbox.runs
where step = $1 and at >= $2 and at < $3
    and ($4::text is null or queue = $4)
    and ($5::text is null or name = $5)
    and ($6::text is null or host = $6)
group by {by} order by started desc, {by}

-- name: obstacles
select * from (
    select queue, name, postbox.obstacle(queue, name, null) as reason,
        date_part('epoch', now - min(ready_at)) as seconds
    from postbox.now() now, postbox.track_heads() where ready_at <= now group by queue, name, now
) due
where reason is not null order by seconds desc
