-- name: register
insert into postbox.processes (id, host, pid, expires_at, queues, names, missing)
values ($1, $2, $3, clock_timestamp() + make_interval(secs => $4), $5, $6, $7) on conflict (id) do nothing

-- name: renew
update postbox.processes
set seen_at = clock_timestamp(), expires_at = clock_timestamp() + make_interval(secs => $2), pools = $3
where id = $1 and not dead returning true

-- name: leave
update postbox.processes set blameless = true, expires_at = clock_timestamp() + make_interval(secs => $2) where id = $1

-- name: reap
select postbox.reap($1)
