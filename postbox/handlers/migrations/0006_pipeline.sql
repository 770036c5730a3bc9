-- Everything here is derived, and rebuilt a day at a time in bulk. Foreign keys would double that work.

create table creators.pipeline_runs (
    day date primary key,
    flow_id bigint,
    started_at timestamptz not null default postbox.now(),
    finished_at timestamptz
);

-- The day asked for, or the newest one, provided that a run has finished it.
create function creators.finished_day(asked date) returns date language sql stable
return (select max(day) from creators.pipeline_runs where finished_at is not null and day = coalesce(asked, day));

-- A negative or absurd count is unknown. The bound also keeps sums of counts within a bigint.
create function creators.plausible(count bigint) returns bigint language sql immutable parallel safe
return case when count between 0 and 10000000000000 then count end;

-- A set, so that the planner inlines it into a lateral join.
create function creators.followers_on(profile bigint, on_day date, days_back integer) returns table (followers bigint)
language sql stable parallel safe as $$
    select m.followers from creators.profile_metrics m
    where m.profile_id = profile and m.day between on_day - days_back and on_day
        and creators.plausible(m.followers) is not null
    order by m.day desc limit 1
$$;

create table creators.daily_figures (
    day date not null,
    profile_id bigint not null,
    followers bigint not null,
    gain_1 bigint,
    gain_7 bigint,
    gain_30 bigint,
    growth_1 float8,
    growth_7 float8,
    growth_30 float8,
    engagement float8,
    regularity float8,
    views_per_follower float8,
    tier integer not null,
    enough_days boolean not null,
    platform text not null,
    primary key (day, profile_id)
);

create table creators.daily_scores (
    day date not null,
    profile_id bigint not null,
    score float8 not null check (score between 0 and 100),
    primary key (day, profile_id)
);

create table creators.daily_trends (
    day date not null,
    profile_id bigint not null,
    trend float8 not null,
    primary key (day, profile_id)
);

create table creators.watcher_rollups (
    watcher_id bigint not null,
    day date not null,
    profiles integer not null,
    followers bigint,
    followers_change bigint not null,
    views bigint,
    views_change bigint not null,
    posts bigint,
    posts_change bigint not null,
    primary key (watcher_id, day)
);

create table creators.owner_snapshots (
    owner_id bigint primary key references creators.owners on delete cascade,
    requested_at timestamptz not null default postbox.now(),
    built_at timestamptz,
    days jsonb not null default '[]'
);

create table creators.leaderboard_entries (
    day date not null,
    workspace_id bigint not null,  -- 0: the global lists
    metric text not null check (metric in ('gain', 'growth', 'score')),
    period integer not null,
    list text not null check (list in ('top', 'flop')),
    rank integer not null,
    profile_id bigint not null,
    value float8 not null,
    primary key (day, workspace_id, metric, period, list, profile_id)
);

-- Rank changes are worked out on reading, so the order in which days were built does not matter.
create view creators.leaderboards as
select e.*, y.rank - e.rank as rank_change
from creators.leaderboard_entries e
left join creators.leaderboard_entries y
    on (y.day, y.workspace_id, y.metric, y.period, y.list, y.profile_id)
     = (e.day - 1, e.workspace_id, e.metric, e.period, e.list, e.profile_id);

create table creators.trending_videos (
    day date not null,
    rank integer not null,
    video_id bigint not null,
    views_gained bigint not null,
    primary key (day, rank)
);

create table creators.category_figures (
    day date not null,
    platform text not null,
    category text not null,
    profiles integer not null,
    followers bigint not null,
    median_growth_30 float8,
    average_score float8,
    primary key (day, platform, category)
);

-- These two hold the newest finished day alone.
create table creators.tag_cache (
    name text primary key,
    profiles integer not null
);

create table creators.explorer (
    profile_id bigint primary key,
    day date not null,
    followers bigint not null,
    gain_1 bigint,
    gain_7 bigint,
    gain_30 bigint,
    growth_30 float8,
    engagement float8,
    regularity float8,
    views_per_follower float8,
    score float8,
    trend float8,
    tier integer not null,
    trending boolean not null,
    platform text not null
);
create index on creators.explorer (score desc, profile_id desc) where score is not null;
create index on creators.explorer (trend desc, profile_id desc) where trending;
