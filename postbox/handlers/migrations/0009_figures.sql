-- Each day on which a platform said that it has no such profile.
create table creators.profile_misses (
    profile_id bigint not null references creators.profiles on delete cascade,
    missed_at timestamptz not null,
    deactivated boolean not null,
    primary key (profile_id, missed_at)
);

insert into creators.profile_misses (profile_id, missed_at, deactivated)
select id, deactivated_at, true
from creators.profiles
where deactivation_reason = 'not_found' and deactivated_at is not null;

-- Only the length and the last day of a streak were kept, so its days are taken to be in a row.
insert into creators.profile_misses (profile_id, missed_at, deactivated)
select
    id,
    greatest(
        (not_found_on - not_found_days + 1)::timestamp at time zone 'UTC',
        refreshed_at + interval '1 second'
    ),
    false
from creators.profiles
where not_found_on is not null
on conflict do nothing;

alter table creators.notifications
    drop constraint notifications_kind_check,
    add check (kind in ('video', 'import', 'leaderboard', 'gone'));

-- Links that have ended. The totals of the days on which they stood still include them.
create table creators.past_links (
    owner_id bigint not null references creators.owners on delete cascade,
    workspace_id bigint not null,
    watcher_id bigint not null,
    profile_id bigint not null references creators.profiles on delete cascade,
    added_at timestamptz not null,
    removed_at timestamptz not null default postbox.now()
);
create index on creators.past_links (owner_id);
create index on creators.past_links (workspace_id);
create index on creators.past_links (watcher_id);
create index on creators.past_links (profile_id);

-- Owners whose links changed since their snapshot was requested. Rows are added and not updated,
-- so that imports never wait for one another here.
create table creators.link_changes (
    owner_id bigint not null,
    changed_at timestamptz not null default postbox.now()
);
create index on creators.link_changes (owner_id);

-- Each watched profile's counts at the end of a day, which all rollups add up.
create table creators.daily_counts (
    day date not null,
    profile_id bigint not null,
    followers bigint,
    views bigint,
    posts bigint,
    gone boolean not null,
    primary key (day, profile_id)
);

alter table creators.watcher_rollups
    add column profiles_added integer not null default 0,
    add column profiles_removed integer not null default 0,
    add column followers_adjustment bigint not null default 0,
    add column views_adjustment bigint not null default 0,
    add column posts_adjustment bigint not null default 0;

create table creators.workspace_rollups (like creators.watcher_rollups including all);
alter table creators.workspace_rollups rename watcher_id to workspace_id;

create table creators.owner_rollups (like creators.watcher_rollups including all);
alter table creators.owner_rollups rename watcher_id to owner_id;

-- The sums over watchers stand in until their days have been worked out again.
insert into creators.workspace_rollups (
    workspace_id, day, profiles,
    followers, followers_change, views, views_change, posts, posts_change
)
select
    w.workspace_id, day, sum(profiles),
    sum(followers), sum(followers_change), sum(views), sum(views_change),
    sum(posts), sum(posts_change)
from creators.watcher_rollups r
join creators.watchers w on w.id = r.watcher_id
group by w.workspace_id, day;

insert into creators.owner_rollups (
    owner_id, day, profiles,
    followers, followers_change, views, views_change, posts, posts_change
)
select
    s.owner_id, day, sum(profiles),
    sum(followers), sum(followers_change), sum(views), sum(views_change),
    sum(posts), sum(posts_change)
from creators.workspace_rollups r
join creators.workspaces s on s.id = r.workspace_id
group by s.owner_id, day;

-- A profile that hides its followers has figures too.
alter table creators.daily_figures
    alter followers drop not null,
    alter tier drop not null,
    add column total_views bigint,
    add column observed_at timestamptz,
    add column monthly_growth float8;  -- what the score ranks: known before growth_30 is

alter table creators.explorer
    alter followers drop not null,
    alter tier drop not null,
    add column total_views bigint,
    add column observed_at timestamptz;

alter table creators.category_figures alter followers drop not null;

drop function creators.followers_on;

-- True of every run that an earlier release started. The nightly run works its day out again.
alter table creators.pipeline_runs add column outdated boolean not null default true;

update creators.owner_snapshots set requested_at = '-infinity';
