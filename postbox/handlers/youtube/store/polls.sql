-- name: start
with channel as (
    select id, external_id from creators.profiles where id = $1 and platform = 'youtube'
), tried as (
    insert into creators.youtube_channels (profile_id, poll_tried_at)
    select id, postbox.now()
    from channel
    on conflict (profile_id) do update set poll_tried_at = excluded.poll_tried_at
    returning case when polled_at is null then followed_since end as backlog_until, polled_at
)
select external_id, backlog_until, polled_at from channel, tried;

-- name: finish
update creators.youtube_channels set polled_at = postbox.now() where profile_id = $1;

-- name: due
-- A minute of slack, or a poll that ran seconds after its tick would wait a whole tick more.
select id from creators.channel_polling($1, $2, $3)
where coalesce(due_at, '-infinity') <= postbox.now() + interval '1 minute'
order by due_at nulls first, id
limit $4;

-- name: coverage
select count(*) as tracked, count(*) filter (where subscribed) as subscribed,
    count(problem) as subscription_problems, max(problem) as last_problem,
    coalesce(sum(60.0 / minutes), 0)::float8 as polls_wanted_per_hour,
    count(*) filter (
        where coalesce(c.polled_at + make_interval(mins => minutes), c.followed_since)
            < (select postbox.now()) - interval '15 minutes'
    ) as polls_overdue
from creators.channel_polling($1, $2, $3) p
left join creators.youtube_channels c on c.profile_id = p.id;
