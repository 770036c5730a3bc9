-- A premiere or stream that has not begun, and its planned start. Null until the API has said.
alter table creators.videos
    add column upcoming boolean,
    add column starts_at timestamptz;

alter table creators.youtube_channels add column full_sync_wanted boolean not null default false;

-- A channel has one sync job at a time, so a full sync may be dropped as a duplicate. Its request
-- is noted before that, however it was dispatched, and also for a role that may only dispatch.
create function creators.full_sync_dispatched() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
    profile bigint := substring(new.args::jsonb ->> 'profile_id' from '^\d{1,18}$');
begin
    if new.args::jsonb @> '{"full": true}' then
        insert into creators.youtube_channels (profile_id, full_sync_wanted)
        select id, true from creators.profiles where id = profile and platform = 'youtube'
        on conflict (profile_id) do update set full_sync_wanted = true;
    end if;
    return new;
end $$;

create trigger full_sync_dispatched before insert on postbox.live
for each row when (new.name = 'SyncYouTubeVideoStats')
execute function creators.full_sync_dispatched();

-- When its mail last began to wait for YouTube's word on its videos.
alter table creators.notifications add column lookup_asked_at timestamptz;
