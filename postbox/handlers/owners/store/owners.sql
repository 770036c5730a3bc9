-- name: owners
select id, name, email, timezone, quiet_from::text, quiet_until::text, pro, created_at
from creators.owners
where id > $1 order by id limit $2;

-- name: create_owner
insert into creators.owners (name, email, timezone, quiet_from, quiet_until, pro)
values ($1, $2, $3, $4::text::time, $5::text::time, $6)
returning id, name, email, timezone, quiet_from::text, quiet_until::text, pro, created_at;

-- name: replace_owner
update creators.owners set (name, email, timezone, quiet_from, quiet_until, pro)
    = ($1, $2, $3, $4::text::time, $5::text::time, $6)
where id = $7
returning id, name, email, timezone, quiet_from::text, quiet_until::text, pro, created_at;

-- name: workspaces
select id, owner_id, name, created_at from creators.workspaces
where owner_id = coalesce($1, owner_id) and id > $2 order by id limit $3;

-- name: create_workspace
insert into creators.workspaces (owner_id, name) select id, $2 from creators.owners where id = $1
returning id, owner_id, name, created_at;

-- name: remove
-- An owner's past links go with the owner. Those of a workspace or a watcher are kept.
with removed as (
    delete from creators.{kind}s where id = $1 returning id
), kept as (
    insert into creators.past_links (owner_id, workspace_id, watcher_id, profile_id, added_at)
    select owner_id, workspace_id, watcher_id, profile_id, added_at
    from creators.link_periods
    where {kind}_id = $1
        and removed_at = 'infinity'
        and '{kind}' <> 'owner'
        and exists (table removed)
    returning owner_id
), noted as (
    insert into creators.link_changes (owner_id) select distinct owner_id from kept
), totals as (
    delete from creators.{kind}_rollups where {kind}_id = $1
)
select true from removed;
