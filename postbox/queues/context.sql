-- name: fence
-- It is sent with the commit, as one message, which can have no parameters.
select postbox.fence('{{{ids}}}', {process:d}, '{started_at}', {complete}, {result})

-- name: json_literal
convert_from(decode('{hex}', 'hex'), 'utf8')::jsonb

-- name: addition_target
select * from postbox.addition_target($1, $2)

-- name: apply_additions
select postbox.lock_roots(array[$1::bigint])

-- name: now
select postbox.now()

-- name: flow
select flow from postbox.live where id = $1

-- name: results
-- Earlier steps of each chain around the job, outermost first. A callback also gets those of its
-- own flow's members.
with recursive around as (
    select flow, step, 0 as height from postbox.live where id = $1
    union all
    select f.parent, f.step, height + 1
    from around join postbox.flows f on f.id = around.flow where f.parent is not null
), earlier as (
    select flow, case when step < 0 then 2147483647 else step end as before, array[-height] as path
    from around
    union all
    select f.id, 2147483647, path || f.step
    from earlier join postbox.flows f on f.parent = earlier.flow and f.step < before
)
select h.result
from earlier join postbox.history h on h.flow = earlier.flow and h.step >= 0 and h.step < before
order by path || h.step, h.id
