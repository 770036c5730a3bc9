-- A premiere or stream that has not begun, and its planned start. Null until the API has said.
alter table creators.videos
    add column upcoming boolean,
    add column starts_at timestamptz;

alter table creators.youtube_channels add column full_sync_wanted boolean not null default false;

-- When its mail last began to wait for YouTube's word on its videos.
alter table creators.notifications add column lookup_asked_at timestamptz;
