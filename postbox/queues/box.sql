-- name: record_specs
insert into postbox.kinds as k
select * from jsonb_populate_recordset(null::postbox.kinds, $1) order by name
on conflict (name) do update set
    route = excluded.route,
    defaults = excluded.defaults,
    limits = excluded.limits,
    hooks = excluded.hooks,
    remote = excluded.remote,
    secret = excluded.secret
where k is distinct from excluded

-- name: line_up_earlier
select postbox.line_up_earlier($1)

-- name: offer_again
-- Jobs whose arguments an earlier release did not know, in case this one does.
update postbox.live
set ready_at = least(ready_at, postbox.now()), held_by = null, wait_reason = null
where id = any(array(
    select id from postbox.live where held_by = $1 and process is null for update skip locked))
