-- name: record_kinds
insert into postbox.kinds as k select * from jsonb_populate_recordset(null::postbox.kinds, $1) order by name
on conflict (name) do update set
    route = excluded.route, defaults = excluded.defaults, limits = excluded.limits, has_hook = excluded.has_hook,
    remote = excluded.remote, secret = excluded.secret
where k is distinct from excluded

-- name: travel
select format(
    'create or replace function postbox.now() returns timestamptz language sql volatile as %L; notify postbox, ''[]''',
    format('select clock_timestamp() + make_interval(secs => %s)',
        round(extract(epoch from postbox.now() - clock_timestamp()) + $1::float8::numeric, 3)))
