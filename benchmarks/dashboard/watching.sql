-- name: fill
insert into postbox.live (lane, ready_at, created_at, priority, name, queue, args)
select drain, now(), now(), 0, 'Ping', 'drain', format('{"number":%s}', n)
from postbox.lane('drain', 'Ping', false) drain,
    generate_series(1, $1 - (
        select count(*) from postbox.live where lane = postbox.lane('drain', 'Ping', false)
    )) n

-- name: last_id
select max(id) from postbox.live

-- name: now
select postbox.now()

-- name: has_finished
select exists (select from postbox.history where id = $1)

-- name: finished_between
-- How many jobs finished between each of the times $1 and the next.
select array_agg(coalesce(jobs, 0) order by place)
from generate_series(1, cardinality($1::timestamptz[]) - 1) place left join (
    select width_bucket(finished_at, $1) as place, count(*) as jobs from postbox.history
    where finished_at >= $1[1] group by 1
) counted using (place)
