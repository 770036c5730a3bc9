-- name: has_list
select exists (select from pg_tables where schemaname = $1 and tablename = 'functions');

-- name: create_list
create table {schema}.functions (
    name text primary key,  -- of a function or view
    release int[] not null  -- the version that defined it
);

-- name: listed
select name from {schema}.functions;

-- name: any_newer
select exists (select from {schema}.functions where release > $1::int[]);

-- name: clear_list
delete from {schema}.functions;

-- name: fill_list
insert into {schema}.functions (name, release) select unnest($1::text[]), $2::int[];

-- name: installed
select oid,
    format('%s(%s) %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
        as signature
from pg_proc
where pronamespace = $1::text::regnamespace and proname = any($2::text[]);

-- name: rename_aside
select format('alter function %s rename to %I', oid::regprocedure, oid || ' ' || proname)
from pg_proc
where oid = any($1::oid[]);

-- name: define_dependents
-- Users' views and functions that are bound to the functions $1. Defined again, they bind to the
-- new ones. The names $3 in schema $2 are Postbox's own.
with dependents as (
    select classid, objid from pg_depend
    where refclassid = 'pg_proc'::regclass and refobjid = any($1::oid[])
)
select format(
    'create or replace view %s %s as %s',
    v.oid::regclass, 'with (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid)
)
from pg_class v
join pg_rewrite rule on rule.ev_class = v.oid
where v.relkind = 'v'
    and ('pg_rewrite'::regclass::oid, rule.oid) in (select * from dependents)
    and not (v.relnamespace = $2::text::regnamespace and v.relname = any($3::text[]))
union all
select pg_get_functiondef(oid)
from pg_proc
where ('pg_proc'::regclass::oid, oid) in (select * from dependents)
    and not (pronamespace = $2::text::regnamespace and proname = any($3::text[]));

-- name: copy_grants
-- From each function in $1, which has been renamed, to its successor, which is not among $2.
with successors as (
    select new.oid::regprocedure as successor, old.proacl as grants
    from pg_proc old
    join pg_proc new
        on new.pronamespace = old.pronamespace
        and old.proname = (old.oid || ' ' || new.proname)::name
    where old.oid = any($1::oid[]) and new.oid <> all($2::oid[]) and old.proacl is not null
)
select statement from (
    select 1 as step, format('revoke all on function %s from public', successor) as statement
    from successors
    union all
    select 2, format(
        'grant execute on function %s to %s %s',
        successor,
        case grantee when 0 then 'public' else grantee::regrole::text end,
        case when is_grantable then 'with grant option' end
    )
    from successors, aclexplode(grants)
) statements
order by step;

-- name: drop_views
select 'drop view ' || string_agg(oid::regclass::text, ', ')
from pg_class
where relnamespace = $1::text::regnamespace and relkind = 'v' and relname = any($2::text[])
having count(*) > 0;

-- name: drop_functions
select 'drop function ' || string_agg(oid::regprocedure::text, ', ')
from pg_proc
where oid = any($1::oid[])
having count(*) > 0;
