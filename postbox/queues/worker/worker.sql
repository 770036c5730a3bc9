-- name: controls
select
    array(select name from postbox.queues where paused) as paused,
    (
        select jsonb_object_agg(name, concurrency) from postbox.queues where concurrency is not null
    ) as sizes,
    postbox.rules() as rules,
    array(select job from postbox.cancellations where process = $1) as cancelled,
    (select stop_asked from postbox.processes where id = $1) as stop_asked,
    date_part('epoch', least(
        (
            select min(next_at) from postbox.schedules
            where name = any($2::text[]) and route is null and enabled and not paused
        ),
        (
            select min(next_at) from postbox.schedules
            where $3::boolean and route is not null and enabled and not paused
        )
    ) - postbox.now()) as next_tick,
    pg_postmaster_start_time() as server_started_at
