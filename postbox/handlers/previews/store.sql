-- name: card
-- A profile that is missing, or hides its count, shows no growth.
select
    p.platform,
    coalesce(p.title, p.handle, '') as name,
    p.handle,
    shown.followers,
    array(
        select (o.moment, o.followers) from creators.observations o
        where o.profile_id = p.id
            and o.followers is not null
            and shown.followers is not null
            and o.day >= (
                select max(day) - 30 from creators.profile_metrics where profile_id = p.id
            )
        order by o.day
    ) as history
from creators.profiles p
cross join lateral (
    select case when p.not_found_on is null then creators.plausible(p.followers) end as followers
) shown
where p.id = $1;

-- name: confirm
update creators.profile_previews
set checked_at = postbox.now()
where profile_id = $1 and card_hash = $2
returning true;

-- name: store
with image as (
    insert into creators.preview_images (hash, png)
    values ($3, $4)
    on conflict (hash) do update
    set unused_since = null
)
insert into creators.profile_previews (profile_id, card_hash, image_hash) values ($1, $2, $3)
on conflict (profile_id) do update
set card_hash = excluded.card_hash, image_hash = excluded.image_hash,
    checked_at = excluded.checked_at;

-- name: due
select p.id
from creators.profiles p
left join creators.profile_previews v on v.profile_id = p.id
cross join lateral (
    select max(missed_at) as at from creators.profile_misses where profile_id = p.id
) miss
cross join lateral (
    -- It has gone missing since its card was made, or has come back.
    select coalesce(case
        when p.not_found_on is not null then v.checked_at < miss.at
        when v.checked_at > miss.at then v.checked_at < (
            select min(observed_at) from creators.profile_metrics
            where profile_id = p.id and observed_at > miss.at
        )
    end, false) as misleads
) card
where card.misleads or (
    p.tracked
    and p.refreshed_at is not null
    and (v.checked_at is null or v.checked_at < (select postbox.now()) - make_interval(days => $2))
)
order by card.misleads desc, v.checked_at nulls first, p.followers desc nulls last, p.id
limit $1;

-- name: prune
with expired as (
    delete from creators.preview_images
    where unused_since < (select postbox.now()) - make_interval(days => $1)
        and not exists (select from creators.profile_previews where image_hash = hash)
)
update creators.preview_images set unused_since = (select postbox.now())
where unused_since is null
    and not exists (select from creators.profile_previews where image_hash = hash);

-- name: image
select png from creators.preview_images where hash = $1;

-- name: current_hash
select image_hash from creators.profile_previews where profile_id = $1;
