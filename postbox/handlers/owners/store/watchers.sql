-- name: watch_each
with made as (
    insert into creators.watchers (workspace_id, name, made_for)
    select $2::bigint, coalesce(nullif(p.title, ''), p.handle, p.external_id), p.id
    from creators.profiles p
    where p.id = any($1::bigint[]) and not $2::bigint = any(array(
        select (select workspace_id from creators.watchers where id = l.watcher_id)
        from creators.watcher_profiles l where l.profile_id = p.id
    ))
    order by p.id
    on conflict (workspace_id, made_for) do update set name = watchers.name
    returning id, made_for
)
insert into creators.watcher_profiles (watcher_id, profile_id) select id, made_for from made
on conflict do nothing;

-- name: link
insert into creators.watcher_profiles (watcher_id, profile_id)
select $2, id from creators.profiles where id = any($1::bigint[]) order by id
on conflict do nothing;

-- name: revive
-- A profile that was set aside because nobody wanted it is wanted now.
update creators.profiles set active = true, deactivated_at = null, deactivation_reason = null
where id = any($1::bigint[]) and not active and deactivation_reason is distinct from 'not_found';

-- name: unlink
with unlinked as (
    delete from creators.watcher_profiles where watcher_id = $1 and profile_id = $2 returning *
), kept as (
    insert into creators.past_links (owner_id, workspace_id, watcher_id, profile_id, added_at)
    select s.owner_id, s.id, w.id, l.profile_id, l.added_at
    from unlinked l
    join creators.watchers w on w.id = l.watcher_id
    join creators.workspaces s on s.id = w.workspace_id
    returning owner_id
)
insert into creators.link_changes (owner_id) select owner_id from kept returning true;

-- name: note_change
insert into creators.link_changes (owner_id)
select owner_id from creators.workspaces where id = $1;

-- name: workspace_exists
select exists (select from creators.workspaces where id = $1);

-- name: workspace_of
select workspace_id from creators.watchers where id = $1;

-- name: first_unknown_profile
select wanted from unnest($1::bigint[]) wanted
where not exists (select from creators.profiles where id = wanted) limit 1;

-- name: list
select id, workspace_id, name, created_at,
    array(
        select profile_id from creators.watcher_profiles where watcher_id = w.id order by profile_id
    ) as profile_ids
from creators.watchers w
where ($1::bigint is null or workspace_id = $1)
    and ($5::text is null or strpos(lower(name), lower($5)) > 0)
    and (
        $4::bigint is null
        or id = any(array(select watcher_id from creators.watcher_profiles where profile_id = $4))
    )
    and id > $2
order by id limit $3;

-- name: create
insert into creators.watchers (workspace_id, name) values ($1, $2) returning id;
