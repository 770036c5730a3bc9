-- name: profile_ranges
select min(id) as first_id, max(id) as last_id
from (select id, (row_number() over (order by id) - 1) / $1 as batch from creators.profiles) numbered
group by batch order by batch;

-- name: clear_figures
delete from creators.daily_figures where day = $1 and profile_id between $2 and $3;

-- name: store_figures
insert into creators.daily_figures (
    day, profile_id, platform, tier, enough_days, followers, gain_1, gain_7, gain_30, growth_1, growth_7, growth_30,
    engagement, views_per_follower, regularity
)
select $1::date, p.id, p.platform, width_bucket(latest.followers, $4::bigint[]),
    exists (
        select from creators.profile_metrics m
        where m.profile_id = p.id and m.day <= $1 and creators.plausible(m.followers) is not null
        order by m.day desc offset $5::integer - 1 limit 1
    ),
    latest.followers,
    today.followers - day_ago.followers,
    latest.followers - week_ago.followers,
    latest.followers - month_ago.followers,
    100 * (today.followers - day_ago.followers)::float8 / nullif(day_ago.followers, 0),
    100 * (latest.followers - week_ago.followers)::float8 / nullif(week_ago.followers, 0),
    100 * (latest.followers - month_ago.followers)::float8 / nullif(month_ago.followers, 0),
    100 * posts.reactions / nullif(posts.with_likes * latest.followers::float8, 0),
    posts.views / nullif(posts.with_views * latest.followers::float8, 0),
    case
        when posts.weeks is not null then bit_count(posts.weeks::bit(4)) / 4.0
        -- Not `exists`, for which the planner hashes the videos of all profiles in every batch.
        else (select 0 from creators.videos v where v.profile_id = p.id and v.published_at < $1 + 1 limit 1)
    end
from creators.profiles p
cross join creators.followers_on(p.id, $1, 2) latest
left join creators.followers_on(p.id, $1, 0) today on true
left join creators.followers_on(p.id, $1 - 1, 0) day_ago on true
left join creators.followers_on(p.id, $1 - 7, 2) week_ago on true
left join creators.followers_on(p.id, $1 - 30, 2) month_ago on true
cross join lateral (
    select sum(s.likes + coalesce(s.comments, 0))::float8 as reactions, count(s.likes) as with_likes,
        sum(s.views)::float8 as views, count(s.views) as with_views,
        bit_or(1 << (($1 - (v.published_at at time zone 'UTC')::date) / 7)) as weeks
    from creators.videos v
    left join lateral (
        select creators.plausible(views) as views, creators.plausible(likes) as likes,
            creators.plausible(comments) as comments
        from creators.video_stats
        where video_id = v.id and day between $1 - 27 and $1
        order by day desc limit 1
    ) s on true
    -- Spelled as in the index.
    where v.profile_id = p.id
        and coalesce(v.published_at, '-infinity') >= ($1 - 27)::timestamp at time zone 'UTC'
        and coalesce(v.published_at, '-infinity') < ($1 + 1)::timestamp at time zone 'UTC'
) posts
where p.id between $2 and $3;

-- name: clear_scores
delete from creators.daily_scores where day = $1;

-- name: store_scores
-- Equal values share the middle of the places that they take, so a profile alone in its tier gets 50.
with percentiles as (
    select f.profile_id, part.weight,
        50.0 * (rank() over rising - 1 + count(*) over rising) / count(*) over peers as percentile
    from creators.daily_figures f
    cross join lateral (
        values (1, f.growth_30, $2::numeric), (2, f.engagement, $3),
            (3, f.regularity, $4), (4, f.views_per_follower, $5)
    ) part (number, value, weight)
    where f.day = $1 and f.enough_days and part.value is not null and part.weight > 0
    window peers as (partition by part.number, f.tier, f.platform), rising as (peers order by part.value)
)
insert into creators.daily_scores (day, profile_id, score)
select $1, profile_id, round(sum(weight * percentile) / sum(weight), 1)
from percentiles group by profile_id order by profile_id;

-- name: clear_trends
delete from creators.daily_trends where day = $1 and profile_id between $2 and $3;

-- name: store_trends
insert into creators.daily_trends (day, profile_id, trend)
select f.day, f.profile_id,
    -- Rounding can add a step to the last week, and take a third of one from the weekly average before it.
    case when abs(tripled.surplus) <= 4 * rounding.step then 0
        else 100 * tripled.surplus::float8 / (3 * week_ago.followers) end
from creators.daily_figures f
cross join lateral (select f.followers - f.gain_7 as followers) week_ago
cross join creators.followers_on(f.profile_id, $1::date - 28, 2) start
cross join lateral (select 3 * f.gain_7 - (week_ago.followers - start.followers) as surplus) tripled
cross join lateral (
    select case when f.platform = 'youtube' and largest >= 1000 then 10 ^ (length(largest::text) - 3) else 0 end as step
    from greatest(f.followers, week_ago.followers, start.followers) largest
) rounding
where f.day = $1 and f.profile_id between $2 and $3 and week_ago.followers > 0;
