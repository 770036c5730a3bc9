-- name: in_use
select array(select distinct queue from postbox.survey())

-- name: pause
with changed as (
    insert into postbox.queues (name, paused) values ($1, $2) on conflict (name) do update set paused = $2
)
select pg_notify('postbox', '[]')

-- name: resize
with changed as (
    insert into postbox.queues (name, concurrency) values ($1, $2) on conflict (name) do update set concurrency = $2
)
select pg_notify('postbox', '[]')

-- name: restart
with asked as (update postbox.processes set stop_asked = true where not remote and expires_at > clock_timestamp() returning id)
select (select count(*) from asked), pg_notify('postbox', '[]')
