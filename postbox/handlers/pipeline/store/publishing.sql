-- name: tune
-- A new day's rows are not in the planner's statistics yet, and compiling these plans takes longer
-- than it saves.
select set_config('jit', 'off', true), set_config('work_mem', '32MB', true),
    set_config('plan_cache_mode', 'force_custom_plan', true);

-- name: take_turn
select pg_advisory_xact_lock(hashtext('postbox pipeline'));

-- name: flow_of_day
select flow_id from creators.pipeline_runs where day = $1;

-- name: record_start
insert into creators.pipeline_runs (day, flow_id, outdated) values ($1, $2, false)
on conflict (day) do update
set flow_id = excluded.flow_id, started_at = postbox.now(), outdated = false;

-- name: record_finish
insert into creators.pipeline_runs (day, finished_at) values ($1, postbox.now())
on conflict (day) do update set finished_at = excluded.finished_at;

-- name: days_owed
select array(
    select $1::date - age
    from generate_series(
        1, $1 - (select min(first_seen_at) at time zone 'UTC' from creators.profiles)::date
    ) age
    union
    select day from creators.pipeline_runs where day < $1
    except
    select day from creators.pipeline_runs
    where started_at >= creators.day_end(day) and finished_at >= started_at and not outdated
    order by 1 desc
);

-- name: days_since
select array(
    select $2::date - age
    from generate_series(1, $2 - (select min(day) from creators.profile_metrics)) age
    where $2 - age >= $1::date
);

-- name: newest_day
select creators.finished_day(null);

-- name: clear_day
with videos as (delete from creators.trending_videos where day = $1)
delete from creators.category_figures where day = $1;

-- name: store_trending_videos
insert into creators.trending_videos (day, rank, video_id, views_gained)
select $1::date, row_number() over (order by gained desc, id), id, gained
from (
    select v.id, closing.views - coalesce(opening.views, 0) as gained
    from creators.videos v
    cross join lateral (select greatest(v.published_at, v.starts_at) as at) released
    cross join creators.closing_views(v.id, released.at, $1::date) closing
    cross join creators.closing_views(v.id, released.at, $1 - 1) opening
    where v.available
        -- A premiere is published when it is announced, which may be weeks before its release.
        and v.published_at >= creators.day_end($1 - 30)
        and released.at >= creators.day_end($1 - 7)
        and released.at < creators.day_end($1)
        and closing.counted_on >= $1 - 2
    order by gained desc nulls last, v.id
    limit $2
) best
where gained > 0;

-- name: store_categories
insert into creators.category_figures (
    day, platform, category, profiles, followers, median_growth_30, average_score
)
select $1::date, f.platform, p.category, count(*), sum(f.followers),
    percentile_cont(0.5) within group (order by f.growth_30), round(avg(s.score::numeric), 1)
from creators.daily_figures f
join creators.profiles p on p.id = f.profile_id
left join creators.daily_scores s on s.day = $1 and s.profile_id = f.profile_id
where f.day = $1 and p.category is not null
group by f.platform, p.category;

-- name: clear_current
-- Not truncate: readers keep seeing the old rows, without waiting, until the new ones commit.
with tags as (delete from creators.tag_cache)
delete from creators.explorer;

-- name: store_explorer
insert into creators.explorer (
    profile_id, day, platform, tier, followers, gain_1, gain_7, gain_30, growth_30, engagement,
    regularity, views_per_follower, total_views, observed_at, score, trend, trending
)
select f.profile_id, f.day, f.platform, f.tier, f.followers, f.gain_1, f.gain_7, f.gain_30,
    f.growth_30, f.engagement, f.regularity, f.views_per_follower, f.total_views, f.observed_at,
    s.score, t.trend,
    coalesce(t.trend >= $2 and f.gain_7 > 0 and f.followers - f.gain_7 >= $3, false)
from creators.daily_figures f
left join creators.daily_scores s on s.day = $1 and s.profile_id = f.profile_id
left join creators.daily_trends t on t.day = $1 and t.profile_id = f.profile_id
where f.day = $1;

-- name: store_tag_cache
insert into creators.tag_cache (name, profiles)
select c.name, count(distinct t.profile_id)
from creators.profile_tags t join creators.canonical_tags c using (tag_id)
group by c.canonical_id, c.name;

-- name: forget_platform
with cutoff as (
    select (postbox.now() at time zone 'UTC')::date - $1::integer as day
), own as (
    select id from creators.profiles where platform = $2
), figures as (
    delete from creators.daily_figures where day < (table cutoff) and platform = $2
), categories as (
    delete from creators.category_figures where day < (table cutoff) and platform = $2
), places as (
    delete from creators.leaderboard_entries
    where day < (table cutoff) and profile_id in (table own)
), videos as (
    delete from creators.trending_videos t
    where day < (table cutoff)
        and (select profile_id from creators.videos where id = t.video_id) in (table own)
), counts as (
    delete from creators.daily_counts where day < (table cutoff) and profile_id in (table own)
), links as (
    select * from creators.link_periods where profile_id in (table own)
), watchers as (
    delete from creators.watcher_rollups
    where day < (table cutoff) and watcher_id in (select watcher_id from links)
), workspaces as (
    delete from creators.workspace_rollups
    where day < (table cutoff) and workspace_id in (select workspace_id from links)
)
delete from creators.owner_rollups
where day < (table cutoff) and owner_id in (select owner_id from links);
