-- name: forget
delete from postbox.alerts where quiet_until < postbox.now() - interval '1 day'

-- name: claim
with claimed as (
    insert into postbox.alerts as a (channel, key, quiet_until)
    select $1, key, postbox.now() + make_interval(secs => $3)
    from unnest($2::text[]) key order by key
    on conflict (channel, key) do update set quiet_until = excluded.quiet_until
    where a.quiet_until <= postbox.now()
    returning key
)
select array(select key from claimed)

-- name: sent
update postbox.alerts set quiet_until = postbox.now() + make_interval(secs => $3)
where channel = $1 and key = any($2::text[])
