-- These run for every profile that is read. They are pinned to their indexes, because a plan made
-- while a table was small would go on reading all of it until the table is next analyzed.

create or replace function creators.replace_keywords(
    _profiles bigint[], _keywords text[], _platforms text[]
)
returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
    with wanted as (
        select * from unnest(_profiles, _keywords, _platforms) as w(profile_id, keyword, platform)
    ), dropped as (
        delete from creators.profile_keywords
        where profile_id = any(_profiles)
            and (profile_id, keyword) not in (select profile_id, keyword from wanted)
    )
    insert into creators.profile_keywords (profile_id, keyword, platform) select * from wanted
    on conflict do nothing;
end $$;

-- Returns the profiles that lost an undecided link to another. Unless _list_known, a listed link
-- counts as still shown.
create or replace function creators.replace_links(
    _profiles bigint[], _shown json, _list_known boolean
)
returns setof bigint language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
    return query
    with shown as (
        select * from json_to_recordset(_shown)
        as s(
            profile_id bigint, kind text, value text, platform text, target_kind text, target text,
            listed boolean
        )
    ), written as (
        insert into creators.contact_links as l (
            profile_id, kind, value, platform, target_kind, target, listed
        )
        select * from shown
        on conflict (profile_id, kind, value, platform) do update
        set removed_at = null, listed = excluded.listed
        where l.removed_at is not null or (_list_known and l.listed <> excluded.listed)
    ), removed as (
        update creators.contact_links set removed_at = postbox.now()
        where profile_id = any(_profiles) and removed_at is null and (_list_known or not listed)
            and (profile_id, kind, value, coalesce(platform, ''))
                not in (select profile_id, kind, value, coalesce(platform, '') from shown)
        returning profile_id, state, target
    )
    select profile_id from removed where state = 'parsed' and target is not null;
end $$;
