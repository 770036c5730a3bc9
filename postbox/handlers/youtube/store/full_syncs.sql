-- name: wanted
select profile_id from creators.youtube_channels where full_sync_wanted;

-- name: finish
update creators.youtube_channels set full_sync_wanted = false where profile_id = $1;
