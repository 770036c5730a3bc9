-- name: subscriptions
select s.profile_id, p.handle, p.title,
    coalesce(expires_at > postbox.now() and verified_under = $1, false) as live,
    pending_mode, expires_at, ask_again_at, c.polled_at, problem
from (
    select * from creators.youtube_subscriptions
    where (not $2 or problem is not null) and profile_id > $3 order by profile_id limit $4
) s
join creators.profiles p on p.id = s.profile_id
left join creators.youtube_channels c on c.profile_id = s.profile_id
order by s.profile_id
