-- name: register
insert into postbox.processes (
    id, host, pid, seen_at, expires_at, queues, names, missing, schedules, limits)
select $1, $2, $3, now, now + make_interval(secs => $4), $5, $6, $7, $8, $9
from clock_timestamp() now
on conflict (id) do nothing

-- name: retire
select postbox.retire_undeclared()

-- name: renew
update postbox.processes
set seen_at = now, expires_at = now + make_interval(secs => $2), pools = coalesce($3, pools)
from clock_timestamp() now
where id = $1 and not dead and not blameless
returning true

-- name: holds_jobs
select exists (select from postbox.live where process = $1)

-- name: leave
update postbox.processes
set blameless = true, last_runs = $3, seen_at = now, expires_at = now + make_interval(secs => $2)
from clock_timestamp() now
where id = $1
returning seen_at

-- name: reap
select postbox.reap($1, $2)

-- name: acquit
select postbox.acquit($1)
