-- name: progress
-- The chain counts each of its batches as one member, which is no job.
select max(state) filter (where parent is null) as state,
    sum(succeeded) - count(*) filter (where parent is not null and state = 'succeeded') as done,
    sum(total) - count(parent) as total,
    array_agg(id) as flows
from postbox.flows where root = $1
having count(*) > 0;
