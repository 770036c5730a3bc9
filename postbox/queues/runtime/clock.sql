-- name: offset
select round(extract(epoch from postbox.now() - clock_timestamp()), 3)::float8

-- name: database
select current_database() as name,
    current_database() ~* '(^|[^a-z])test(s|ing)?($|[^a-z])'
        or current_setting('postbox.disposable', true) is not distinct from 'on' as is_for_tests,
    (select min(applied_at) from postbox.migrations) > now() - interval '1 hour' as is_new

-- name: move
create or replace function postbox.now() returns timestamptz language sql volatile
as 'select clock_timestamp() + make_interval(secs => {seconds:.3f})';
notify postbox, '[]'

-- name: reset
create or replace function postbox.now() returns timestamptz language sql volatile
as 'select clock_timestamp()';
notify postbox, '[]'
