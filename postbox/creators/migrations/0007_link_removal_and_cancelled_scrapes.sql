alter table creators.contact_links
    add column listed boolean not null default false,  -- among the links that a profile lists apart from its text
    add column removed_at timestamptz,                 -- when the profile stopped showing it
    drop constraint contact_links_profile_id_kind_value_key,
    add unique nulls not distinct (profile_id, kind, value, platform);
create index on creators.contact_links (removed_at) where removed_at is not null and target is not null;

create or replace view creators.waiting_links as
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
