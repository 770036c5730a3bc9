-- name: server
select current_setting('server_version') as version,
    array(
        select name from pg_settings
        where name in ('fsync', 'synchronous_commit', 'full_page_writes') and setting = 'off'
    ) as unsafe,
    pg_is_in_recovery() or current_setting('transaction_read_only')::boolean as read_only,
    current_setting('autovacuum')::boolean
        and current_setting('track_counts')::boolean as autovacuum,
    current_setting('max_connections')::int
        - current_setting('superuser_reserved_connections')::int as connections,
    (
        select count(*) from pg_stat_activity where datid is not null and usesysid is not null
    ) as connected;

-- name: bloated
select relid::regclass::text as name, n_dead_tup as dead from pg_stat_user_tables
where schemaname = any($1::text[]) and n_dead_tup > greatest(1000000, n_live_tup)
order by n_dead_tup desc;

-- name: vacuum_blockers
-- Another role's start time is hidden from us, but not how many transactions it lags behind.
select
    format(
        'process %s (%s) has had a transaction open for %s',
        pid,
        coalesce(nullif(application_name, ''), usename),
        coalesce(date_trunc('second', now() - xact_start)::text, 'long')
    ) as detail,
    format('End it, if need be with: select pg_terminate_backend(%s)', pid) as remedy
from pg_stat_activity
where datname = current_database() and pid <> pg_backend_pid() and usesysid is not null
    and coalesce(backend_xmin, backend_xid) is not null
    and (
        xact_start < now() - $1::interval
        or greatest(age(backend_xmin), age(backend_xid)) > 1000000
    )
union all
select format('prepared transaction %s was never finished', gid),
    format('Run commit prepared %L, or roll it back.', gid)
from pg_prepared_xacts where database = current_database() and prepared < now() - $1::interval
union all
select format('replication slot %s lags far behind', slot_name),
    'Bring its replica back, or drop the slot.'
from pg_replication_slots where age(xmin) > 1000000;

-- name: workers
select count(*) from postbox.processes
where not remote and not dead and expires_at > clock_timestamp();

-- name: unserved
with workers as (
    select * from postbox.processes where not remote and not dead and expires_at > clock_timestamp()
), waiting as (
    select name, queue, count(*) as jobs from postbox.live
    where process is null group by name, queue
)
select name, queue, jobs,
    exists (select from workers where name = any(names)) as known,
    (select min(missing ->> name) from workers) as lack
from waiting
where not exists (select from postbox.kinds k where k.name = waiting.name and k.remote)
    and not exists (
        select from workers where name = any(names) and queue = any(queues) and not missing ? name
    )
order by jobs desc limit 20;

-- name: paused
select name from postbox.queues where paused order by name;

-- name: held
select name, hold_reason, held_until from postbox.limits
where held_until > postbox.now() order by name;

-- name: clock_ahead
select date_trunc('second', ahead + interval '0.5 s')
from (select postbox.now() - clock_timestamp() as ahead) clocks;

-- name: reset_clock
create or replace function postbox.now() returns timestamptz return clock_timestamp();

-- name: shared_schema
select current_schema() where current_schema() = any($1::text[]);
