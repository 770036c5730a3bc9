-- name: profile_ranges
select min(id) as first_id, max(id) as last_id
from (
    select id, (row_number() over (order by id) - 1) / $1 as batch from creators.profiles
) numbered
group by batch order by batch;

-- name: clear_figures
delete from creators.daily_figures where day = $1 and profile_id between $2 and $3;

-- name: store_figures
insert into creators.daily_figures (
    day, profile_id, platform, observed_at, followers, total_views, tier, enough_days,
    gain_1, gain_7, gain_30, growth_1, growth_7, growth_30, monthly_growth,
    engagement, views_per_follower, regularity
)
select
    $1::date,
    p.id,
    p.platform,
    to_timestamp(86400 * coalesce(latest.moment, seen.moment)),
    latest.followers,
    seen.views,
    width_bucket(latest.followers, $4::bigint[]),
    coalesce(gains.days_of_data >= $5::integer, false),
    gains.gain_1,
    gains.gain_7,
    gains.gain_30,
    100 * gains.gain_1::float8 / nullif(greatest(latest.followers - gains.gain_1, 0), 0),
    100 * gains.gain_7::float8 / nullif(greatest(latest.followers - gains.gain_7, 0), 0),
    100 * gains.gain_30::float8 / nullif(greatest(latest.followers - gains.gain_30, 0), 0),
    round(1e6 * gains.monthly_growth) / 1e6,  -- so that equal growth ties
    100 * posts.reactions / nullif(latest.followers, 0),
    posts.views / nullif(latest.followers, 0),
    case
        -- The platforms in $7 may give no times, and such a post may belong to any week.
        when p.platform = any($7::text[]) and (
            select true from creators.videos v
            where v.profile_id = p.id
                and coalesce(v.published_at, '-infinity') = '-infinity'
                and v.first_seen_at >= creators.day_end($1 - 28)
                and v.first_seen_at < creators.day_end($1)
            limit 1
        ) then null
        when posts.weeks is not null then bit_count(posts.weeks::bit(4)) / 4.0
        -- Not `exists`, for which the planner hashes the videos of all profiles in every batch.
        else (
            select 0 from creators.videos v
            where v.profile_id = p.id and v.published_at < creators.day_end($1)
            limit 1
        )
    end
from creators.profiles p
cross join lateral (
    select day, moment, views from creators.observations
    where profile_id = p.id and day between $1::date - 7 and $1
    order by day desc
    limit 1
) seen
left join lateral (
    select day, moment, followers from creators.observations
    where profile_id = p.id and day between seen.day - 2 and seen.day and followers is not null
    order by day desc
    limit 1
) latest on true
left join lateral (
    -- A period that the observations all but cover is scaled up to its full length.
    select
        case when latest.day >= $1 - 2 and latest.moment - day_ago.moment >= 0.5 then
            round((latest.followers - day_ago.followers) / (latest.moment - day_ago.moment))
        end::bigint as gain_1,
        case when latest.moment - week_ago.moment >= 6.5 then
            round(7 * (latest.followers - week_ago.followers) / (latest.moment - week_ago.moment))
        end::bigint as gain_7,
        case when month_ago.days >= 29.5 then
            round(30 * (latest.followers - month_ago.followers) / month_ago.days)
        end::bigint as gain_30,
        case when month_ago.followers >= $6::integer and month_ago.days > 0 then
            100 * (latest.followers / month_ago.followers - 1) * (30 / month_ago.days)
        end as monthly_growth,
        floor(latest.moment) - floor(month_ago.moment) + 1 as days_of_data
    from creators.followers_from(p.id, latest.moment - 1) day_ago,
        creators.followers_from(p.id, latest.moment - 7) week_ago,
        (
            select moment, followers, latest.moment - moment as days
            from creators.followers_from(p.id, latest.moment - 30)
        ) month_ago
    offset 0  -- so that each is worked out once
) gains on true
cross join lateral (
    select
        avg(s.likes + coalesce(s.comments, 0)) filter (where s.has_run_a_day)::float8 as reactions,
        avg(s.views) filter (where s.has_run_a_day)::float8 as views,
        bit_or(1 << (($1 - (released.at at time zone 'UTC')::date) / 7)) as weeks
    from creators.videos v
    cross join lateral (select greatest(v.published_at, v.starts_at) as at) released
    left join lateral (
        select
            creators.plausible(views) as views,
            creators.plausible(likes) as likes,
            creators.plausible(comments) as comments,
            creators.moment_in(day, observed_at) - creators.moment(released.at) >= 1
                as has_run_a_day
        from creators.video_stats
        where video_id = v.id and day between $1 - 27 and $1 and num_nonnulls(views, likes) > 0
        order by day desc
        limit 1
    ) s on true
    -- Spelled as in the index.
    where v.profile_id = p.id
        and coalesce(v.published_at, '-infinity') >= creators.day_end($1 - 28)
        and coalesce(v.published_at, '-infinity') < creators.day_end($1)
        and v.available
        and v.upcoming is not true
        and released.at < creators.day_end($1)
        -- No views at all: a premiere that had not begun when it was counted.
        and s.views is distinct from 0
) posts
where p.id between $2 and $3
    and not exists (
        select from creators.profile_misses m
        where m.profile_id = p.id
            and creators.moment(m.missed_at) > seen.moment
            and m.missed_at < creators.day_end($1)
    );

-- name: clear_scores
delete from creators.daily_scores where day = $1;

-- name: store_scores
-- Equal values share the middle of the places that they take, so a profile alone in its tier gets
-- 50. A part that a profile lacks adds no points and keeps its weight.
-- Views count only on the platforms in $7, which show them.
with percentiles as (
    select
        f.profile_id,
        f.platform,
        part.weight,
        50.0 * (rank() over rising - 1 + count(*) over rising) / count(*) over peers as percentile
    from creators.daily_figures f
    cross join lateral (
        values
            (1, f.monthly_growth, $2::numeric),
            (2, f.engagement, $3::numeric),
            (3, f.regularity, $4::numeric),
            (4, case when f.platform = any($7::text[]) then f.views_per_follower end, $5::numeric)
    ) part (number, value, weight)
    where f.day = $1
        and f.enough_days
        and f.followers >= $6::integer
        and part.value is not null
        and part.weight > 0
    window
        peers as (partition by part.number, f.tier, f.platform),
        rising as (peers order by part.value)
)
insert into creators.daily_scores (day, profile_id, score)
select $1, profile_id, round(
    sum(weight * percentile)
        / ($2 + $3 + $4 + case when platform = any($7) then $5 else 0 end),
    1
)
from percentiles
group by profile_id, platform
order by profile_id;

-- name: clear_trends
delete from creators.daily_trends where day = $1 and profile_id between $2 and $3;

-- name: store_trends
insert into creators.daily_trends (day, profile_id, trend)
select f.day, f.profile_id, case
    -- Rounding can add a step to the last week, and take one from the weeks before it.
    -- gain_7 is a whole number, which adds up to a half.
    when abs(surplus) <= (rounding.step + 0.5) * (1 + 1 / earlier.weeks) then 0
    else 100 * surplus / week_ago.followers
end
from creators.daily_figures f
cross join lateral (
    select f.followers - f.gain_7 as followers, creators.moment(f.observed_at) - 7 as moment
) week_ago
cross join lateral (
    select followers, nullif(week_ago.moment - moment, 0) / 7 as weeks
    from creators.followers_from(f.profile_id, week_ago.moment - 21)
    offset 0  -- so that it is worked out once
) earlier
cross join lateral (
    select f.gain_7 - (week_ago.followers - earlier.followers) / earlier.weeks as surplus
) beyond_usual
cross join lateral (
    select case
        -- The platforms in $4 round to three significant figures.
        when f.platform = any($4::text[]) and largest >= 1000 then 10 ^ (length(largest::text) - 3)
        else 1
    end as step
    from greatest(f.followers, week_ago.followers, ceil(earlier.followers)::bigint) largest
) rounding
where f.day = $1
    and f.profile_id between $2 and $3
    and week_ago.followers > 0
    and earlier.weeks >= 6.5 / 7;
