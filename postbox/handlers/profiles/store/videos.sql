-- name: store
with written as (
    insert into creators.videos as v (
        profile_id, external_id, code, title, published_at, duration_seconds
    )
    select distinct on (external_id, profile_id) *
    from json_to_recordset($1::json) as s(
        profile_id bigint, external_id text, code text, title text, published_at timestamptz,
        duration_seconds integer
    )
    order by external_id, profile_id
    on conflict (external_id, profile_id) do update set
        code = coalesce(excluded.code, v.code),
        title = coalesce(excluded.title, v.title),
        published_at = coalesce(excluded.published_at, v.published_at),
        duration_seconds = coalesce(excluded.duration_seconds, v.duration_seconds)
    -- Most of a polled feed is known already, and is not written again.
    where not v.available
        or (v.code, v.title, v.published_at, v.duration_seconds) is distinct from (
            coalesce(excluded.code, v.code),
            coalesce(excluded.title, v.title),
            coalesce(excluded.published_at, v.published_at),
            coalesce(excluded.duration_seconds, v.duration_seconds)
        )
    returning id, profile_id, external_id, title, published_at, first_seen_at, available,
        xmax = 0 as is_new
), latest as (
    update creators.profiles p
    set last_post_at = greatest(
        p.last_post_at, (select max(published_at) from written where profile_id = p.id)
    )
    where p.id = any(array(select profile_id from written))
        and coalesce(p.last_post_at, '-infinity') < (
            select max(published_at) from written where profile_id = p.id
        )
)
select * from written;

-- name: prepare_month
select at, creators.ensure_stats_month((at at time zone 'UTC')::date)
from (select coalesce($1::timestamptz, postbox.now()) as at) moment;

-- name: store_statistics
-- Only a count proves that a video is there: a repeated push or a stale feed must not undo a
-- tombstone.
with counted as (
    select v.id, s.views, s.likes, s.comments, s.duration_seconds, s.upcoming, s.starts_at
    from (
        select distinct on (external_id, profile_id) *
        from json_to_recordset($1::json) as s(
            profile_id bigint, external_id text, views bigint, likes bigint, comments bigint,
            duration_seconds integer, upcoming boolean, starts_at timestamptz
        )
        order by external_id, profile_id
    ) s
    cross join lateral (
        select id
        from creators.videos
        where external_id = s.external_id and profile_id = s.profile_id
        for no key update
    ) v
), latest as (
    update creators.videos v
    set views = coalesce(c.views, v.views),
        likes = coalesce(c.likes, v.likes),
        comments = coalesce(c.comments, v.comments),
        counted_at = $2::timestamptz,
        available = true,
        duration_seconds = coalesce(c.duration_seconds, v.duration_seconds),
        -- batchGetStats does not say what is upcoming, but only what has ended has a duration.
        upcoming = coalesce(
            c.upcoming, case when c.duration_seconds is null then v.upcoming else false end
        ),
        starts_at = coalesce(c.starts_at, v.starts_at)
    from counted c
    where v.id = c.id and v.id = any(array(select id from counted))
        and coalesce(v.counted_at, '-infinity') <= $2::timestamptz
)
insert into creators.video_stats as s (video_id, day, views, likes, comments, observed_at)
select id, ($2::timestamptz at time zone 'UTC')::date, views, likes, comments, $2::timestamptz
from counted
on conflict (video_id, day) do update
set views = coalesce(excluded.views, s.views),
    likes = coalesce(excluded.likes, s.likes),
    comments = coalesce(excluded.comments, s.comments),
    observed_at = excluded.observed_at
where s.observed_at <= excluded.observed_at
    and num_nonnulls(excluded.views, excluded.likes, excluded.comments) > 0;

-- name: mark_unavailable
update creators.videos set available = false
where external_id = any($2::text[]) and available
    and (profile_id, external_id) in (select * from unnest($1::bigint[], $2::text[]));
