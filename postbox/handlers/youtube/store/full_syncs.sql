-- name: request
insert into creators.youtube_channels (profile_id, full_sync_wanted)
select id, true from creators.profiles where id = any($1::bigint[]) and platform = 'youtube'
order by id
on conflict (profile_id) do update set full_sync_wanted = true;

-- name: wanted
select profile_id from creators.youtube_channels where full_sync_wanted;

-- name: finish
update creators.youtube_channels set full_sync_wanted = false where profile_id = $1;
