-- name: others
-- After a restart of the server, everyone gets a whole lease to come back in.
select id, seen_at,
    date_part('epoch', expires_at) - date_part('epoch', seen_at) as lease,
    date_part('epoch', clock_timestamp() - greatest(seen_at, pg_postmaster_start_time()))
        as silence,
    remote or dead or blameless and expires_at <= clock_timestamp() as is_gone
from postbox.processes where id <> $1 and (not remote or expires_at < (select postbox.now()))
order by expires_at limit 1000

-- name: reap
select postbox.reap($1, $2, $3)

-- name: retire
select postbox.retire_undeclared()
