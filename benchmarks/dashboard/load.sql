-- name: backends
select array(select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend')

-- name: now
select postbox.now()

-- name: finished_at
select finished_at from postbox.history where id = $1

-- name: left
select count(*) from postbox.live where lane = postbox.lane('drain', 'Ping', false)
