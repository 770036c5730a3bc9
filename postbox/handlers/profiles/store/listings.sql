-- name: with_handle
-- The index begins with the platform.
select array(select id from creators.profiles where platform = any($2::text[]) and handle = $1);

-- name: profiles
select id, platform, external_id, handle, title, description, followers, post_count, total_views,
    language, category, active, deactivation_reason, tracked, priority, refreshed_at
from creators.profiles
where ($1::text is null or platform = $1) and ($2::bigint[] is null or id = any($2))
    and ($3::boolean is null or tracked = $3) and id > $4
order by id limit $5;

-- name: videos
select id, external_id, title, published_at, duration_seconds, views, likes, comments, available
from creators.videos
where profile_id = $1 and (coalesce(published_at, '-infinity'), id) < (
    case when $3::bigint is null then 'infinity' else coalesce($2::timestamptz, '-infinity') end,
    coalesce($3, 0)
)
order by coalesce(published_at, '-infinity') desc, id desc limit $4;

-- name: profile_history
select m.day, p.platform, p.external_id, p.handle, p.title, m.followers, m.following, m.post_count,
    m.total_views
from creators.profile_metrics m join creators.profiles p on p.id = m.profile_id
where p.id = $1 order by m.day;

-- name: video_history
select s.day, v.external_id, v.title, v.published_at, s.views, s.likes, s.comments
from creators.videos v join creators.video_stats s on s.video_id = v.id
where v.profile_id = $1 order by s.day, v.id;
