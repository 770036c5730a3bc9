-- name: watched_between
select array(
    select id from creators.profiles p
    where id between $1 and $2
        and (watched or exists (
            select from creators.past_links
            where profile_id = p.id and removed_at >= creators.day_end($3)
        ))
);

-- name: watched_by_owner
select array(
    select distinct profile_id from creators.link_periods
    where owner_id = $1 and removed_at >= creators.day_end($2)
);

-- name: store_counts
-- A day's counts rest on the four newest observations up to the day after it. A count that the
-- newest lacks stands still: growth that was guessed for it would come back later as a loss.
with days as materialized (
    select day, creators.moment(least(creators.day_end(day), postbox.now())) as moment
    from unnest($1::date[]) day
)
insert into creators.daily_counts as c (day, profile_id, followers, views, posts, gone)
select
    d.day,
    p.id,
    creators.count_at(
        seen.followers_moments, seen.followers, d.moment,
        case when seen.followers_moments[1] = seen.moment then misses.reach else 0 end
    ),
    creators.count_at(
        seen.views_moments, seen.views, d.moment,
        case when seen.views_moments[1] = seen.moment then misses.reach else 0 end
    ),
    creators.count_at(
        seen.posts_moments, seen.posts, d.moment,
        case when seen.posts_moments[1] = seen.moment then misses.reach else 0 end
    ),
    misses.gone
from days d
cross join unnest($2::bigint[]) p (id)
cross join lateral (
    select
        max(moment) as moment,
        array_agg(moment) filter (where followers is not null) as followers_moments,
        array_agg(followers) filter (where followers is not null) as followers,
        array_agg(moment) filter (where views is not null) as views_moments,
        array_agg(views) filter (where views is not null) as views,
        array_agg(moment) filter (where posts is not null) as posts_moments,
        array_agg(posts) filter (where posts is not null) as posts
    from (
        select * from creators.observations
        where profile_id = p.id and day <= d.day + 1
        order by day desc
        limit 4
    ) newest
) seen
cross join lateral (
    -- A profile that was not found since stops growing. It keeps what the days that were settled
    -- before its first miss gave it.
    select
        case
            when count(*) = 0 then 7
            else least(greatest(floor(creators.moment(min(missed_at))) - 1 - seen.moment, 0), 7)
        end as reach,
        count(*) filter (where deactivated and missed_at < creators.day_end(d.day)) > 0 as gone
    from creators.profile_misses
    where profile_id = p.id
        and creators.moment(missed_at) > coalesce(seen.moment, 0)
        and missed_at < creators.day_end(d.day + 1)
) misses
order by d.day, p.id
on conflict (day, profile_id) do update
set (followers, views, posts, gone)
    = (excluded.followers, excluded.views, excluded.posts, excluded.gone)
where c is distinct from excluded;

-- name: watcher_ranges
select min(id) as first_id, max(id) as last_id
from (select id, ntile(16) over (order by id) as part from creators.watchers) numbered
group by part order by part;

-- name: ids_between
select array(select id from creators.{scope}s where id between $1 and $2 order by id limit $3);

-- name: store
with members as (
    select
        l.{scope}_id as id,
        d.day,
        l.profile_id,
        bool_or(l.added_at < d.ends_at and l.removed_at >= d.ends_at) as at_end,
        bool_or(l.added_at < d.starts_at and l.removed_at >= d.starts_at) as at_start
    from creators.link_periods l
    cross join (
        select day, creators.day_end(day - 1) as starts_at, creators.day_end(day) as ends_at
        from unnest($1::date[]) day
        offset 0
    ) d
    where l.{scope}_id = any($2::bigint[])
    group by 1, 2, 3
), sums as (
    select
        m.id,
        m.day,
        count(new.day) as profiles,
        count(new.day) filter (where old.day is null) as profiles_added,
        count(old.day) filter (where new.day is null) as profiles_removed,
        sum(new.followers) as followers,
        sum(new.views) as views,
        sum(new.posts) as posts,
        coalesce(sum(new.followers - old.followers), 0) as followers_change,
        coalesce(sum(new.views - old.views), 0) as views_change,
        coalesce(sum(new.posts - old.posts), 0) as posts_change,
        coalesce(sum(old.followers), 0) as followers_before,
        coalesce(sum(old.views), 0) as views_before,
        coalesce(sum(old.posts), 0) as posts_before
    from members m
    -- `limit` keeps these to the index: the planner has no statistics of a new day's rows.
    left join lateral (
        select * from creators.daily_counts
        where m.at_end and day = m.day and profile_id = m.profile_id and not gone
        limit 1
    ) new on true
    left join lateral (
        select * from creators.daily_counts
        where m.at_start and day = m.day - 1 and profile_id = m.profile_id and not gone
        limit 1
    ) old on true
    group by m.id, m.day
    having count(new.day) + count(old.day) > 0
), emptied as (
    delete from creators.{scope}_rollups
    where {scope}_id = any($2)
        and day = any($1)
        and ({scope}_id, day) not in (select id, day from sums)
)
insert into creators.{scope}_rollups as r (
    {scope}_id, day, profiles, profiles_added, profiles_removed,
    followers, followers_change, followers_adjustment,
    views, views_change, views_adjustment,
    posts, posts_change, posts_adjustment
)
select
    id, day, profiles, profiles_added, profiles_removed,
    followers, followers_change, coalesce(followers, 0) - followers_before - followers_change,
    views, views_change, coalesce(views, 0) - views_before - views_change,
    posts, posts_change, coalesce(posts, 0) - posts_before - posts_change
from sums
order by id, day
on conflict ({scope}_id, day) do update
set (
    profiles, profiles_added, profiles_removed,
    followers, followers_change, followers_adjustment,
    views, views_change, views_adjustment,
    posts, posts_change, posts_adjustment
) = (
    excluded.profiles, excluded.profiles_added, excluded.profiles_removed,
    excluded.followers, excluded.followers_change, excluded.followers_adjustment,
    excluded.views, excluded.views_change, excluded.views_adjustment,
    excluded.posts, excluded.posts_change, excluded.posts_adjustment
)
where r is distinct from excluded;

-- name: totals
select
    day, profiles, profiles_added, profiles_removed,
    case when profiles = 0 then 0 else followers end as followers,
    followers_change, followers_adjustment,
    case when profiles = 0 then 0 else views end as views,
    views_change, views_adjustment,
    case when profiles = 0 then 0 else posts end as posts,
    posts_change, posts_adjustment
from creators.{scope}_rollups
where {scope}_id = $1 and day < coalesce($2::date, 'infinity')
order by day desc
limit $3;
