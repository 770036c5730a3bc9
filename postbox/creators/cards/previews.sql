-- name: card
select p.platform, coalesce(p.title, p.handle, '') as name, p.handle, creators.plausible(p.followers) as followers,
    array(
        select (m.day - date '2000-01-01', m.followers) from creators.profile_metrics m
        where m.profile_id = p.id and creators.plausible(m.followers) is not null
            and m.day >= (select max(day) - 30 from creators.profile_metrics where profile_id = p.id)
        order by m.day
    ) as history
from creators.profiles p where p.id = $1;

-- name: confirm
update creators.profile_previews set checked_at = postbox.now() where profile_id = $1 and card_hash = $2 returning true;

-- name: store
with image as (
    insert into creators.preview_images (hash, png) values ($3, $4) on conflict (hash) do update set unused_since = null
)
insert into creators.profile_previews (profile_id, card_hash, image_hash) values ($1, $2, $3)
on conflict (profile_id) do update
set card_hash = excluded.card_hash, image_hash = excluded.image_hash, checked_at = excluded.checked_at;

-- name: due
select p.id
from creators.profiles p left join creators.profile_previews v on v.profile_id = p.id
where p.tracked and p.refreshed_at is not null
    and (v.checked_at is null or v.checked_at < (select postbox.now()) - make_interval(days => $2))
order by v.checked_at nulls first, p.followers desc nulls last, p.id
limit $1;

-- name: prune
with expired as (
    delete from creators.preview_images where unused_since < (select postbox.now()) - make_interval(days => $1)
        and not exists (select from creators.profile_previews where image_hash = hash)
)
update creators.preview_images set unused_since = (select postbox.now())
where unused_since is null and not exists (select from creators.profile_previews where image_hash = hash);

-- name: image
select png from creators.preview_images where hash = $1;

-- name: current_hash
select image_hash from creators.profile_previews where profile_id = $1;
