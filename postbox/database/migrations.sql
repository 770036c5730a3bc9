-- name: lock
-- Held by the transaction and not the session, so that it works through a pooler.
select pg_advisory_xact_lock(hashtextextended('postbox migrations', 0));

-- name: installation
-- Its connection replaces this name with the installation's.
select 'postbox', quote_ident('postbox') <> 'postbox';

-- name: presence
select exists (select from pg_namespace where nspname = $1) as has_schema,
       exists (select from pg_tables where schemaname = $1 and tablename = 'migrations')
           as has_ledger;

-- name: create_schema
create schema {schema};

-- name: create_ledger
create table {schema}.migrations (
    name       text primary key,  -- a migration's file name, or 'functions'
    digest     text not null,
    breaking   boolean not null,
    applied_at timestamptz not null default now()
);

-- name: applied
select name, digest, breaking from {schema}.migrations;

-- name: record
insert into {schema}.migrations (name, digest, breaking) values ($1, $2, $3)
on conflict (name) do update set digest = excluded.digest, applied_at = now();

-- name: lift_timeouts
-- Not every version of PostgreSQL has transaction_timeout.
set local statement_timeout = 0;
select set_config(name, '0', true) from pg_settings
where name in ('lock_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout');

-- name: set_lock_timeout
select set_config('lock_timeout', $1, true);

-- name: lock_holders
-- Transactions older than $2 with a lock in schema $1. Another role's start time is hidden.
select coalesce(string_agg(holder, ', ' order by holder), 'a transaction that has just ended')
from (
    select distinct case
        when l.pid is null then 'a prepared transaction'
        else format(
            'process %s (%s)',
            l.pid, coalesce(nullif(a.application_name, ''), a.usename, a.backend_type, 'autovacuum')
        )
    end as holder
    from pg_locks l
    join pg_class c on c.oid = l.relation
    join pg_namespace n on n.oid = c.relnamespace
    left join pg_stat_activity a on a.pid = l.pid
    where l.database = (select oid from pg_database where datname = current_database())
        and l.granted
        and l.pid is distinct from pg_backend_pid()
        and n.nspname = $1
        and coalesce(a.xact_start < clock_timestamp() - $2::text::interval, true)
) holders;

-- name: has_processes
select exists (select from pg_tables where schemaname = 'postbox' and tablename = 'processes');

-- name: lock_processes
lock table postbox.processes in share row exclusive mode;

-- name: live_workers
-- This runs on earlier releases' tables too.
select string_agg(format('process %s on %s', pid, host), ', ' order by host, pid)
from postbox.processes
where not remote and not dead and expires_at > clock_timestamp();

-- name: path_with_own_schema_last
-- A row only if schema $1 comes first for bearing the role's name. It stays on the path, since
-- the role may have tables there already.
select format('%I in database %I', current_user, current_database()) as role,
    substring(current_setting('search_path') from '^"\$user", *(.+)') || ', "$user"' as path
where current_user = $1 and current_user = session_user
    and current_setting('search_path') ~ '^"\$user", *.';

-- name: set_search_path
alter role {role} set search_path = {path};
set search_path = {path};
