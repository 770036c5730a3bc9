create view creators.instagram_today as
select id, handle, priority, watched, refreshed_at, case
    when (refreshed_at at time zone 'UTC')::date >= today then 'scraped'
    when handle is null then 'without_handle'
    when not_found_on = today then 'not_found'
    when scrape_failed_on = today then 'failed'
    else 'due'
end as state
from creators.profiles, (select (postbox.now() at time zone 'UTC')::date as today offset 0) clock
where platform = 'instagram' and active;

-- One row for each collector token that has made contact.
create table creators.collectors (
    token_id bigint primary key,
    last_seen_at timestamptz not null,
    successes bigint not null default 0,
    failures bigint not null default 0,
    last_error text,
    next_lease_at timestamptz,
    rest_until timestamptz,
    rest_reason text
) with (fillfactor = 50);

create table creators.contact_links (
    id bigint generated always as identity primary key,
    profile_id bigint not null references creators.profiles on delete cascade,
    kind text not null check (kind in ('profile', 'mention', 'url', 'email')),
    value text not null,
    -- The profile that it names, if any, as creators.urls.Target.
    platform text,
    target_kind text,
    target text,
    state text not null default 'parsed' check (state in ('parsed', 'approved', 'rejected')),
    workspace_id bigint references creators.workspaces on delete set null,  -- where an approval puts the watcher
    followed_at timestamptz,
    linked_profile_id bigint references creators.profiles on delete set null,
    problem text,  -- why following it found no profile
    first_seen_at timestamptz not null default postbox.now(),
    listed boolean not null default false,  -- among the links that a profile lists apart from its text
    removed_at timestamptz,  -- when the profile stopped showing it
    unique nulls not distinct (profile_id, kind, value, platform)
);
create index on creators.contact_links (target) where target is not null;
create index on creators.contact_links (linked_profile_id) where linked_profile_id is not null;
create index on creators.contact_links (removed_at) where removed_at is not null and target is not null;

create view creators.waiting_links as
select * from creators.contact_links
where platform = 'instagram' and followed_at is not null and linked_profile_id is null and problem is null;

create view creators.awaited_handles as
select value as handle, true as is_import from creators.import_items where state = 'pending' and platform = 'instagram'
union all
select target, state = 'approved' from creators.waiting_links;

-- A cancelled job runs no hook, and a scrape cannot be a member of the batch of each import that waits for it.
-- Deleting an open job cancels it first.
create function creators.scrape_cancelled() returns trigger language plpgsql as $$
declare
    username text := new.args::jsonb ->> 'username';
begin
    if exists (select from creators.awaited_handles where handle = username) then
        perform postbox.dispatch('CloseCancelledInstagramScrape', jsonb_build_object('username', username));
    end if;
    return null;
end $$;

create trigger scrape_cancelled after insert on postbox.stopped
for each row when (new.name = 'InstagramScrape' and new.state = 'cancelled')
execute function creators.scrape_cancelled();

-- `draw` is a hash spread evenly over 0 to 1. A keyword's first few rows in that order are a fair sample of its
-- profiles, and how closely they lie tells how many there are, so no query ever reads all of a common keyword's rows.
create table creators.profile_keywords (
    profile_id bigint not null references creators.profiles on delete cascade,
    keyword text collate "C" not null,
    platform text collate "C" not null,
    draw real not null generated always as (hashtextextended(keyword, profile_id) / 2::float8 ^ 64 + 0.5) stored,
    primary key (profile_id, keyword)
);
create index on creators.profile_keywords (keyword, platform, draw) include (profile_id);

-- Stored in both directions. A score of 0 marks a pair that does not qualify at present.
create table creators.relations (
    profile_id bigint not null references creators.profiles on delete cascade,
    related_id bigint not null references creators.profiles on delete cascade,
    score float8 not null check (score between 0 and 100),
    reasons jsonb not null,
    featured boolean not null,
    scored_at timestamptz not null default postbox.now(),
    primary key (profile_id, related_id),
    check (profile_id <> related_id)
);
