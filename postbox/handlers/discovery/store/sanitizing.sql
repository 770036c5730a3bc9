-- name: lock
select from creators.profiles where id = any($1::bigint[]) order by id for no key update;

-- name: low_value
-- An unknown count or date is null, and so never qualifies. Nor does a private account, whose posts
-- are out of sight.
select id, platform, handle, followers, last_post_at from creators.profiles
where active and not watched and not is_private and followers < $1
    and last_post_at < postbox.now() - make_interval(days => $2)
    -- A post without a time may be as new as its first sighting.
    and not exists (
        select from creators.videos v
        where v.profile_id = profiles.id and v.published_at is null
            and v.first_seen_at >= postbox.now() - make_interval(days => $2)
    )
    and first_seen_at < postbox.now() - make_interval(days => $3)
    and ($4::bigint[] is null or id = any($4))
order by id;
