-- name: store
insert into creators.owner_snapshots (owner_id, built_at, days)
select id, postbox.now(), $2 from creators.owners where id = $1
on conflict (owner_id) do update set built_at = excluded.built_at, days = excluded.days;

-- name: claim_stale
-- A change of links waits for a build that is under way, so that an import cannot pile up builds.
with claimed as (
    insert into creators.owner_snapshots as s (owner_id)
    select id from creators.owners where id = $1
    on conflict (owner_id) do update set requested_at = postbox.now()
    where s.requested_at < postbox.now() - interval '15 minutes'
        or (
            s.built_at >= s.requested_at
            and exists (select from creators.link_changes where owner_id = $1)
        )
    returning owner_id
), noticed as (
    delete from creators.link_changes where owner_id = (select owner_id from claimed)
)
select true from claimed;

-- name: read
select built_at, days from creators.owner_snapshots where owner_id = $1;

-- name: forget_old_changes
delete from creators.link_changes where changed_at < (select postbox.now()) - interval '1 day';
