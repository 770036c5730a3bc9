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
select h.result
from postbox.earlier_steps($1) earlier
join postbox.history h on h.flow = earlier.flow and h.step >= 0 and h.step < before
order by path || h.step, h.id

-- name: outcomes
-- Ids follow the order in which the members were written, and then that in which they were added.
select j.* from postbox.earlier_steps($1) earlier, lateral (
    select id, name, state, result, error from postbox.job_details
    where flow = earlier.flow and step >= 0 and step < before offset 0
) j
order by j.id
