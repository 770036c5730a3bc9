-- name: channels
-- Tracked and subscribed, and last refreshed at all hours of the day before $2.
with channels as (
    insert into creators.profiles (platform, external_id, refreshed_at)
    select 'youtube', id, $2::timestamptz - random() * interval '24 hours'
    from unnest($1::text[]) id
    returning id, external_id
), watchers as (
    insert into creators.watchers (workspace_id, name, made_for)
    select 1, external_id, id from channels
    returning id, made_for
), linked as (
    insert into creators.watcher_profiles (watcher_id, profile_id) select id, made_for from watchers
)
insert into creators.youtube_subscriptions (profile_id, token, secret, requested_under, expires_at)
select id, external_id, external_id, '', 'infinity' from channels;

-- name: videos
insert into creators.videos (profile_id, external_id, published_at, first_seen_at, counted_at)
select p.id, v.id, v.published_at, v.published_at, p.refreshed_at
from unnest($1::text[], $2::text[], $3::timestamptz[]) v(channel_id, id, published_at)
join creators.profiles p on p.platform = 'youtube' and p.external_id = v.channel_id
order by v.published_at;
