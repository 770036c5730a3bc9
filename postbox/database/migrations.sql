-- name: lock
-- Held by the transaction and not the session, so that it works through a pooler.
select pg_advisory_xact_lock(hashtextextended('postbox migrations', 0));

-- name: presence
select exists (select from pg_namespace where nspname = $1) as has_schema,
       exists (select from pg_tables where schemaname = $1 and tablename = 'migrations') as has_ledger;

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
