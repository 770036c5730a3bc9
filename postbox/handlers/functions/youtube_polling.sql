-- Each tracked channel's usual minutes between polls, and when the next is due.
-- A poll that got no feed is repeated at the pace of a channel without a subscription.
create or replace function creators.channel_polling(
    public_url text, plain_minutes integer, subscribed_minutes integer
)
returns table (id bigint, subscribed boolean, problem text, minutes integer, due_at timestamptz)
language sql stable as $$
    select p.id, subscribed, s.problem, minutes, c.poll_tried_at + make_interval(mins => wait)
    from creators.profiles p
    left join creators.youtube_channels c on c.profile_id = p.id
    left join creators.youtube_subscriptions s on s.profile_id = p.id,
    lateral (
        select coalesce(
            s.expires_at > (select postbox.now()) and s.verified_under = public_url, false
        )
    ) lease (subscribed),
    lateral (
        select case when subscribed then subscribed_minutes else plain_minutes end
    ) pace (minutes),
    lateral (
        select case
            when c.polled_at >= c.poll_tried_at then minutes
            else least(minutes, plain_minutes)
        end
    ) next_poll (wait)
    where p.platform = 'youtube' and p.tracked
$$;
