-- name: list
select kind, value from postbox.marks where kind = coalesce($1, kind) order by kind, value

-- name: add
insert into postbox.marks (kind, value) values ($1, $2) on conflict do nothing

-- name: remove
delete from postbox.marks where kind = $1 and value = $2

-- name: pin_tag_indexes
-- A limit tempts the planner to scan, which for a rare tag reads every job.
set local enable_seqscan = off; set local jit = off

-- name: count_tagged
select tag,
    (select count(*) from (
        select from postbox.live where tags is not null and tags @> array[tag] limit $2
    ) j) as unfinished,
    (select count(*) from (
        select from postbox.history where tags is not null and tags @> array[tag] limit $2
    ) j) as succeeded,
    (select count(*) from (
        select from postbox.stopped
        where tags is not null and tags @> array[tag] and state = 'failed' limit $2
    ) j) as failed
from unnest($1::text[]) tag
