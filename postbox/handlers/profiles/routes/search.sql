-- name: search
select id, platform, external_id, handle, title, followers, language, category, active, tracked,
    refreshed_at
from creators.profiles
where (
    $1::text is null
    or strpos(handle, lower($1)) > 0
    or strpos(lower(title), lower($1)) > 0
    or external_id = $1
)
    and ($2::text is null or platform = $2) and ($3::boolean is null or tracked = $3)
    and ($4::bigint[] is null or id = any($4))
    and (
        $5::bigint is null
        or id in (select profile_id from creators.watcher_profiles where watcher_id = $5)
    )
    and (coalesce(followers, -1), id) < ($6::bigint, $7::bigint)
order by coalesce(followers, -1) desc, id desc limit $8

-- name: daily_counts
select day, followers, post_count, total_views from creators.profile_metrics
where profile_id = $1 and day < coalesce($2::date, 'infinity') order by day desc limit $3
