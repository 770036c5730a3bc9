-- name: survey
select now, s.* from postbox.now() now left join postbox.survey() s on s.queue = any($1::text[])

-- name: orders
select
    array(select name from postbox.queues where paused) as paused,
    (select jsonb_object_agg(name, concurrency) from postbox.queues where concurrency is not null) as sizes,
    (select jsonb_object_agg(name, rule) from postbox.limits) as rules,
    array(select job from postbox.cancellations where process = $1) as cancelled,
    (select stop_asked from postbox.processes where id = $1) as stop_asked,
    exists (
        select from postbox.processes where expires_at < case when remote then postbox.now() else clock_timestamp() end
    ) as any_expired,
    (select date_part('epoch', min(next_at) - postbox.now()) from postbox.schedules
        where name = any($2::text[]) and enabled and not paused) as next_tick
