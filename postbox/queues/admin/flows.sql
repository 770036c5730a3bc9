-- name: get
select * from postbox.flows where id = $1

-- name: find
select * from postbox.flows
where parent is null and ($1::text is null or state = $1) and id < $2
order by id desc limit $3

-- name: nested
-- Level by level, so that a cut leaves no flow without its parent.
with recursive below as (
    (select * from postbox.flows where parent = $1 order by step limit $2)
    union all
    select f.* from below, lateral (
        select * from postbox.flows where parent = below.id order by step limit $2) f
)
select * from below limit $2

-- name: members
-- Each table is cut short by itself, so a batch of a million is never sorted. Failures come first.
select member.* from unnest($1::bigint[]) wanted (flow), lateral (
    select id, flow, step, name, state from (
        (select * from postbox.job_details where flow = wanted.flow and place = 'live'
            order by step limit $2)
        union all
        (select * from postbox.job_details where flow = wanted.flow and place = 'history'
            order by step limit $2)
        union all
        (select * from postbox.job_details where flow = wanted.flow and place = 'stopped'
            order by step, state desc limit $2)
    ) first order by step, state <> 'failed', id limit $2
) member

-- name: cancel
select postbox.cancel_flow($1)

-- name: failed_members
with recursive below as (
    select $1::bigint as id
    union all
    select f.id from postbox.flows f join below on f.parent = below.id
)
select array(
    select s.id from postbox.stopped s join below on s.flow = below.id where s.state = 'failed')
