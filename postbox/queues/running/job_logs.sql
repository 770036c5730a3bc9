-- name: store
insert into postbox.logs (job, attempt, at, level, message)
select job, attempt, to_timestamp(at), level, message
from unnest($1::bigint[], $2::int[], $3::float8[], $4::text[], $5::text[])
    line (job, attempt, at, level, message)

-- name: trim
delete from postbox.logs where ctid = any(array(
    select ctid from (
        select ctid, row_number() over (partition by job, attempt order by id desc) as place
        from postbox.logs where job = any($1::bigint[])
    ) newest_first where place > $2))

-- name: of_job
select id, attempt, at, level, message from postbox.logs
where job = $1 and id < coalesce($2, 9223372036854775807) order by id desc limit $3
