-- name: fence
-- A process that freezes between here and its commit must not keep the rows locked.
select count(*), set_config('idle_in_transaction_session_timeout', '10s', true) from (
    select from postbox.live where id = any($1::bigint[]) and process = $2 and started_at = $3 order by id for update
) claimed

-- name: complete
select postbox.succeed($1, 1, 0, $2, null)

-- name: progress
update postbox.live set progress = array[$3::bigint, $4::bigint]
where id = any(array(select id from postbox.live where id = any($1::bigint[]) and process = $2 for update skip locked))

-- name: add_members
select * from postbox.add_members($1, $2)

-- name: halt_added
select postbox.halt(id, halted_by) from postbox.flows where id = $1 and halted_by is not null

-- name: flow
select flow from postbox.live where id = $1

-- name: results
-- Earlier steps of each chain around the job, outermost first; for a callback, its own flow's members too.
with recursive around as (
    select flow, step, 0 as height from postbox.live where id = $1
    union all
    select f.parent, f.step, height + 1 from around join postbox.flows f on f.id = around.flow where f.parent is not null
), earlier as (
    select flow, case when step < 0 then 2147483647 else step end as before, array[-height] as path from around
    union all
    select f.id, 2147483647, path || f.step from earlier join postbox.flows f on f.parent = earlier.flow and f.step < before
)
select h.result from earlier join postbox.history h on h.flow = earlier.flow and h.step >= 0 and h.step < before
order by path || h.step, h.id
