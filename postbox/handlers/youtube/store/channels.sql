-- name: channel_ids
select id, external_id from creators.profiles where id = any($1::bigint[]) and platform = 'youtube';

-- name: start_following
insert into creators.youtube_channels (profile_id)
select id from unnest($1::bigint[]) as id order by id
on conflict do nothing;

-- name: import_wait_reason
select coalesce(error, wait_reason) from postbox.jobs
where name = 'ImportWatcherFromUrl'
    and state in ('scheduled', 'ready', 'running')
    and args ->> 'item_id' = $1
limit 1;

-- name: without_details
select id
from creators.profiles
where id = any($1::bigint[]) and refreshed_at is null and not_found_on is null;

-- name: pending
select id from creators.profiles
where platform = 'youtube' and active and refreshed_at is null and not_found_on is null
order by id limit $1;

-- name: related_to
select distinct related_id as id from creators.relations where profile_id = any($1::bigint[]);

-- name: open_searches
select count(*) from postbox.jobs
where name = 'FindRelatedYouTubeChannels' and state in ('scheduled', 'ready', 'running');

-- name: known_videos
select profile_id, external_id, published_at, first_seen_at, counted_at from creators.videos v
where external_id = any($1::text[])
    and (select platform from creators.profiles where id = v.profile_id) = 'youtube';

-- name: profiles_of_channels
select external_id, id
from creators.profiles
where platform = 'youtube' and external_id = any($1::text[]);

-- name: videos_to_count
with moment as materialized (select postbox.now() as now)
select v.profile_id, v.external_id, v.published_at, v.first_seen_at, v.counted_at
from moment, creators.profiles p
cross join lateral (
    select * from creators.videos
    where profile_id = p.id
        and coalesce(published_at, '-infinity') >= now - make_interval(days => $2) offset 0
) v
where p.id = any($1::bigint[]) and v.available and (
    coalesce(v.counted_at, '-infinity') < date_trunc('day', now, 'UTC')
    or (
        v.counted_at < now - interval '30 minutes'
        and (p.priority or greatest(v.published_at, v.starts_at) >= now - interval '7 days')
    )
)
order by v.counted_at nulls first;

-- name: uploads_page
select uploads_page from creators.youtube_channels where profile_id = $1;

-- name: save_uploads_page
insert into creators.youtube_channels (profile_id, uploads_page) values ($1, $2)
on conflict (profile_id) do update set uploads_page = excluded.uploads_page;

-- name: refresh_work
-- RefreshSocialProfile is not unique, so channels whose job still waits are passed over here.
with moment as materialized (
    select now, date_trunc('day', now, 'UTC') as today from postbox.now() now
), queued as materialized (
    select distinct args ->> 'profile_id' as id from postbox.jobs
    where name = 'RefreshSocialProfile' and state in ('scheduled', 'ready', 'running')
)
select p.id, priority, case
    when queued.id is not null or not_found_on = (today at time zone 'UTC')::date then 'none'
    when coalesce(refreshed_at, '-infinity') < today then
        case when watched then 'owed' else 'discovered' end
    when priority and refreshed_at < now + interval '30 minutes' - interval '24 hours' / $1::integer
        and $1::integer > 1 then 'repeat'
    else 'none'
end, 1
from moment, creators.profiles p left join queued on queued.id = p.id::text
where platform = 'youtube' and active
    and (watched or refreshed_at < today or not_found_on < (today at time zone 'UTC')::date)
order by refreshed_at nulls first;

-- name: statistics_work
with moment as materialized (
    select now, date_trunc('day', now, 'UTC') as today from postbox.now() now
), recent as (
    select profile_id, count(*) as videos, min(coalesce(counted_at, '-infinity')) as counted_at
    from creators.videos
    where available and published_at >= (select now - make_interval(days => $2) from moment)
    group by profile_id
)
select p.id, priority, case
    when counted_at < today then 'owed'
    when priority and counted_at < now + interval '30 minutes' - interval '24 hours' / $1::integer
        and $1::integer > 1 then 'repeat'
    else 'none'
end, videos
from moment, recent join creators.profiles p on p.id = recent.profile_id
where platform = 'youtube' and tracked
order by counted_at;

-- name: closing_work
-- The videos that can trend, of channels that have had their turn today. Newest first.
with moment as materialized (select postbox.now() as now)
select p.id, p.priority, 'closing', count(*)
from moment, creators.videos v
join creators.profiles p on p.id = v.profile_id
cross join lateral (select greatest(v.published_at, v.starts_at) as at) released
where p.platform = 'youtube'
    and p.tracked
    and v.available
    and v.published_at >= now - make_interval(days => $1)
    and v.counted_at >= date_trunc('day', now, 'UTC')
    and v.counted_at < now - interval '30 minutes'
    and (p.priority or released.at >= now - interval '7 days')
group by p.id
having max(released.at) >= (select now from moment) - interval '7 days'
order by max(released.at) desc;

-- name: delete_metrics
delete from creators.profile_metrics m using creators.profiles p
where m.day < (select postbox.now() at time zone 'UTC')::date - $1::integer and p.id = m.profile_id
    and p.platform = 'youtube';

-- name: delete_video_stats
delete from creators.video_stats s using creators.videos v
join creators.profiles p on p.id = v.profile_id
where s.day < (select postbox.now() at time zone 'UTC')::date - $1::integer and v.id = s.video_id
    and p.platform = 'youtube';

-- name: clear_video_counts
update creators.videos v set views = null, likes = null, comments = null, counted_at = null
from creators.profiles p
where v.counted_at < (select postbox.now() - make_interval(days => $1)) and p.id = v.profile_id
    and p.platform = 'youtube';

-- name: clear_channel_counts
update creators.profiles set followers = null, post_count = null, total_views = null
where platform = 'youtube' and refreshed_at < (select postbox.now() - make_interval(days => $1))
    and num_nonnulls(followers, post_count, total_views) > 0;
