-- name: scores
select e.*, p.handle, p.title, p.category
from creators.explorer e join creators.profiles p on p.id = e.profile_id
where e.score is not null
    and (e.score, e.profile_id) < ($1, $2)
    and ($3::text is null or e.platform = $3)
    and ($4::integer is null or e.tier = $4) and ($5::text is null or p.category = $5)
order by e.score desc, e.profile_id desc limit $6;

-- name: trending
select e.*, p.handle, p.title, p.category
from creators.explorer e join creators.profiles p on p.id = e.profile_id
where e.trending and (e.trend, e.profile_id) < ($1, $2) and ($3::text is null or e.platform = $3)
    and ($4::integer is null or e.tier = $4) and ($5::text is null or p.category = $5)
order by e.trend desc, e.profile_id desc limit $6;

-- name: of_profile
select e.*, p.handle, p.title, p.category
from creators.explorer e join creators.profiles p on p.id = e.profile_id
where e.profile_id = $1;

-- name: leaderboard
select b.day, b.rank, b.rank_change, b.value, b.profile_id, p.platform, p.handle, p.title
from creators.leaderboards b join creators.profiles p on p.id = b.profile_id
where b.day = creators.finished_day($1)
    and (b.workspace_id, b.metric, b.period, b.list) = ($2, $3, $4, $5)
    and b.rank > $6
order by b.rank limit $7;

-- name: trending_videos
select t.day, t.rank, t.views_gained, v.external_id, v.title, v.published_at, v.profile_id
from creators.trending_videos t join creators.videos v on v.id = t.video_id
where t.day = creators.finished_day($1) and t.rank > $2
order by t.rank limit $3;

-- name: categories
select * from creators.category_figures
where day = creators.finished_day($1) and (category, platform) > ($2, $3)
order by category, platform limit $4;

-- name: tags
select name, profiles from creators.tag_cache
where (-profiles, name) > (-$1::bigint, $2)
order by profiles desc, name limit $3;

-- name: workspace_exists
select exists (select from creators.workspaces where id = $1);

-- name: has_watcher
select exists (select from creators.watchers where workspace_id = $1 and id = $2);
