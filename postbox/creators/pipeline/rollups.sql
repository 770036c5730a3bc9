-- name: watcher_ranges
select min(id) as first_id, max(id) as last_id
from (select id, ntile(16) over (order by id) as part from creators.watchers) numbered
group by part order by part;

-- name: watchers_between
select array(select id from creators.watchers where id between $1 and $2 order by id limit $3);

-- name: watchers_of_owner
select array(
    select w.id from creators.watchers w join creators.workspaces s on s.id = w.workspace_id
    where s.owner_id = $1 order by w.id
);

-- name: clear_emptied
delete from creators.watcher_rollups r
where r.day = $1 and r.watcher_id = any($2::bigint[]) and not exists (
    select from creators.watcher_profiles l
    where l.watcher_id = r.watcher_id and l.added_at < ($1 + 1)::timestamp at time zone 'UTC'
);

-- name: store
-- Each array holds a profile's known counts of the last week, newest first. A missing day keeps the newest count.
-- A change needs a count of the day itself, an earlier one, and a profile that was watched the day before.
insert into creators.watcher_rollups (
    watcher_id, day, profiles, followers, followers_change, views, views_change, posts, posts_change
)
select l.watcher_id, $1::date, count(*),
    sum(m.followers[1]),
    coalesce(sum(m.followers[1] - m.followers[2]) filter (where m.has_followers and was_watched), 0),
    sum(m.views[1]), coalesce(sum(m.views[1] - m.views[2]) filter (where m.has_views and was_watched), 0),
    sum(m.posts[1]), coalesce(sum(m.posts[1] - m.posts[2]) filter (where m.has_posts and was_watched), 0)
from creators.watcher_profiles l
cross join lateral (select l.added_at < $1::date::timestamp at time zone 'UTC' as was_watched) link
cross join lateral (
    select array_remove(array_agg(followers), null) as followers, bool_or(day = $1 and followers >= 0) as has_followers,
        array_remove(array_agg(views), null) as views, bool_or(day = $1 and views >= 0) as has_views,
        array_remove(array_agg(posts), null) as posts, bool_or(day = $1 and posts >= 0) as has_posts
    from (
        select day, creators.plausible(followers) as followers, creators.plausible(total_views) as views,
            creators.plausible(post_count) as posts
        from creators.profile_metrics
        where profile_id = l.profile_id and day between $1 - 7 and $1
        order by day desc
    ) week
) m
where l.watcher_id = any($2::bigint[]) and l.added_at < ($1 + 1)::timestamp at time zone 'UTC'
group by l.watcher_id order by l.watcher_id
on conflict (watcher_id, day) do update
set (profiles, followers, followers_change, views, views_change, posts, posts_change) = (
    excluded.profiles, excluded.followers, excluded.followers_change, excluded.views, excluded.views_change,
    excluded.posts, excluded.posts_change
);

-- name: totals
select r.day, sum(r.profiles) as profiles,
    sum(r.followers)::bigint as followers, sum(r.followers_change)::bigint as followers_change,
    sum(r.views)::bigint as views, sum(r.views_change)::bigint as views_change,
    sum(r.posts)::bigint as posts, sum(r.posts_change)::bigint as posts_change
from creators.workspaces s
join creators.watchers w on w.workspace_id = s.id
join creators.watcher_rollups r on r.watcher_id = w.id
where ($1::bigint is null or s.owner_id = $1) and ($2::bigint is null or s.id = $2)
    and ($3::bigint is null or w.id = $3) and ($4::date is null or r.day < $4)
group by r.day order by r.day desc limit $5;

-- name: store_snapshot
insert into creators.owner_snapshots (owner_id, built_at, days)
select id, postbox.now(), $2 from creators.owners where id = $1
on conflict (owner_id) do update set built_at = excluded.built_at, days = excluded.days;

-- name: claim_stale_snapshot
insert into creators.owner_snapshots as s (owner_id)
select id from creators.owners where id = $1
on conflict (owner_id) do update set requested_at = postbox.now()
where s.requested_at < postbox.now() - interval '15 minutes'
returning true;

-- name: snapshot
select built_at, days from creators.owner_snapshots where owner_id = $1;
