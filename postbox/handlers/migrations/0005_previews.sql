-- A replaced image stays for a while, because sites that showed a link keep its image's address.
create table creators.preview_images (
    hash text primary key,
    png bytea not null,
    unused_since timestamptz
);
alter table creators.preview_images alter png set storage external;  -- a PNG does not compress

create table creators.profile_previews (
    profile_id bigint primary key references creators.profiles on delete cascade,
    image_hash text not null references creators.preview_images,
    card_hash text not null,  -- of what the image shows, so that an unchanged card is not rendered again
    checked_at timestamptz not null default postbox.now()
);
create index on creators.profile_previews (image_hash);
