-- The members whose results a job may ask for: in each `flow`, the steps below `before`. They are
-- the earlier steps of each chain around the job, and for a callback its own flow's members too.
create or replace function postbox.earlier_steps(_job bigint)
returns table (flow bigint, before int, path int[]) language sql stable as $$
    with recursive around as (
        select flow, step, 0 as height from postbox.live where id = _job
        union all
        select f.parent, f.step, height + 1
        from around join postbox.flows f on f.id = around.flow where f.parent is not null
    ), earlier as (
        select flow,
            case when step < 0 then 2147483647 else step end as before,
            array[-height] as path
        from around
        union all
        select f.id, 2147483647, path || f.step
        from earlier join postbox.flows f on f.parent = earlier.flow and f.step < before
    )
    select * from earlier
$$;
