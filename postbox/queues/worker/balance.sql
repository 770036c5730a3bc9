-- name: backlog
-- Counting stops where more would not change the split.
select (
    select count(*) from (
        select from postbox.live j
        where j.lane = t.lane and j.priority = t.priority and process is null
            and j.ready_at <= (select postbox.now())
        limit 10000
    ) due
)
from unnest($1::bigint[], $2::int[]) with ordinality t (lane, priority, n) order by n
