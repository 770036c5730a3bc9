-- name: linked
-- Profiles that this one names, and profiles that name it. The evidence query judges each link
-- exactly.
with own as (select * from creators.profiles where id = $1), named as (
    select * from creators.contact_links where profile_id = $1 and target is not null
)
select id from creators.profiles where platform = $2 and active and id = any(array(
    select linked_profile_id from named
    union all
    select (select id from creators.profiles where platform = $2 and handle = named.target limit 1)
    from named
    union all
    select (select id from creators.profiles where platform = $2 and external_id = named.target)
    from named
    union all
    (select profile_id from creators.contact_links where linked_profile_id = $1 limit $3)
    union all
    (select profile_id from creators.contact_links where target = (select handle from own) limit $3)
    union all
    (
        select profile_id
        from creators.contact_links
        where target = (select external_id from own)
        limit $3
    )
));

-- name: evidence
with own as materialized (select * from creators.profiles where id = $1)
select p.id, p.handle, p.title, p.category, p.language, p.followers, stored.featured,
    p.refreshed_at is null or stored.featured is not null as keep_anyway,
    array(select keyword from creators.profile_keywords where profile_id = p.id) as keywords,
    array(
        select case
            when l.state = 'approved' then 'approved'
            when l.kind = 'mention' then 'mention'
            else 'parsed'
        end
        from (
            values (own.id, p.id, p.platform, p.handle, p.external_id),
                (p.id, own.id, own.platform, own.handle, own.external_id)
        ) as named(by_id, id, platform, handle, external_id)
        cross join lateral (
            select * from creators.contact_links where profile_id = named.by_id offset 0
        ) l
        where (l.state = 'approved' or (l.state = 'parsed' and l.removed_at is null)) and (
            l.linked_profile_id = named.id
            -- People write a bare @name for their account on the other platform too.
            or (l.kind = 'mention' and l.target = named.handle and l.platform <> named.platform
                and own.platform <> p.platform and l.state = 'parsed')
            or (l.linked_profile_id is null and l.platform = named.platform
                and (l.target_kind, l.target)
                    in (('handle', named.handle), ('id', named.external_id)))
        )
    ) as links
from own, creators.profiles p
left join lateral (
    select featured from creators.relations where profile_id = $1 and related_id = p.id offset 0
) stored on true
where p.id = any($2::bigint[]);

-- name: store
-- In key order, because the other profile's job may be writing the same two rows.
insert into creators.relations as r (profile_id, related_id, score, reasons, featured)
select pair.profile_id, pair.related_id, s.score, s.reasons, s.featured
from jsonb_to_recordset($2::jsonb) as s(id bigint, score float8, reasons jsonb, featured boolean)
cross join lateral (values ($1::bigint, s.id), (s.id, $1::bigint)) as pair(profile_id, related_id)
order by 1, 2
on conflict (profile_id, related_id) do update
set score = excluded.score, reasons = excluded.reasons, featured = r.featured or excluded.featured,
    scored_at = excluded.scored_at;

-- name: stored
select related_id from creators.relations r
where profile_id = $1
    and ($2::text is null or $2 = (select platform from creators.profiles where id = r.related_id));

-- name: list
select p.id, p.platform, p.external_id, p.handle, p.title, p.followers, r.score, r.reasons,
    r.scored_at
from creators.relations r join creators.profiles p on p.id = r.related_id
where r.profile_id = $1 and r.score > 0 and (r.score < $2 or (r.score = $2 and r.related_id > $3))
order by r.score desc, r.related_id limit $4;

-- name: take_due
update creators.profiles set related_searched_at = postbox.now()
where id = any(array(
    select id from creators.profiles
    where platform = $1
        and tracked
        and coalesce(related_searched_at, '-infinity') <= postbox.now() - interval '7 days'
    order by related_searched_at nulls first, id limit $2
    for no key update skip locked
))
returning id;

-- name: outdated
-- The last day's removals are enough for an hourly look; a profile's weekly search catches any
-- other.
select distinct profile_id from creators.contact_links l
where removed_at > (select postbox.now()) - interval '1 day'
    and target is not null
    and state = 'parsed'
    and exists (
        select from creators.relations where profile_id = l.profile_id and scored_at < l.removed_at
    );

-- name: record_search
update creators.profiles set related_searched_at = postbox.now() where id = $1;

-- name: with_relations
select id from creators.profiles p
where platform = $1 and exists (select from creators.relations where profile_id = p.id);
