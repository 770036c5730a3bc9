-- name: request_start
with channel as (
    select id, external_id from creators.profiles where id = $1 and platform = 'youtube' and tracked
), requested as (
    insert into creators.youtube_subscriptions as s (
        profile_id, token, secret, pending_mode, requested_under
    )
    select id, $3, $4, 'subscribe', $2 from channel
    on conflict (profile_id) do update
    set pending_mode = 'subscribe', requested_under = excluded.requested_under
    where s.ask_again_at is null
        or s.ask_again_at <= postbox.now()
        or s.requested_under <> excluded.requested_under
        or s.pending_mode = 'unsubscribe'
    returning token, secret
)
select id, external_id, true, token, secret from channel, requested;

-- name: request_end
update creators.youtube_subscriptions s set pending_mode = 'unsubscribe'
from creators.profiles p
where s.profile_id = $1 and p.id = $1 and not p.tracked
returning p.id, p.external_id, p.tracked, s.token, s.secret;

-- name: record_answer
update creators.youtube_subscriptions
set ask_again_at = postbox.now() + interval '1 hour' * least(2 ^ least(unanswered, 5), 24),
    unanswered = unanswered + 1, problem = coalesce($2, problem)
where profile_id = $1 and pending_mode is not null;

-- name: by_tokens
select s.profile_id, p.external_id, p.tracked, s.token, s.secret
from creators.youtube_subscriptions s
cross join lateral (
    select external_id, tracked from creators.profiles where id = s.profile_id offset 0
) p
where s.token = any($1::text[]);

-- name: confirm_start
-- Renewal comes at 40 to 50% of the lease: early enough to outlast a hub that is down for days, and
-- not all at once.
update creators.youtube_subscriptions
set pending_mode = null, verified_under = requested_under, unanswered = 0, problem = null,
    expires_at = postbox.now() + interval '1 second' * $2::integer,
    ask_again_at = postbox.now() + interval '1 second' * $2::integer * (0.4 + random() / 10)
where profile_id = $1 and pending_mode = 'subscribe'
returning true;

-- name: confirm_end
delete from creators.youtube_subscriptions
where profile_id = $1 and pending_mode = 'unsubscribe'
returning true;

-- name: deny
update creators.youtube_subscriptions
set token = $3, pending_mode = null, verified_under = null, expires_at = null, problem = $2,
    ask_again_at = postbox.now() + interval '24 hours'
where profile_id = $1;

-- name: due_to_start
select p.id
from creators.profiles p left join creators.youtube_subscriptions s on s.profile_id = p.id
where p.platform = 'youtube' and p.tracked and (
    s.ask_again_at is null or s.ask_again_at <= postbox.now() or s.requested_under <> $1
    or s.pending_mode = 'unsubscribe'
)
order by s.expires_at nulls last, p.id
limit $2;

-- name: forget_lapsed
delete from creators.youtube_subscriptions s using creators.profiles p
where p.id = s.profile_id
    and not p.tracked
    and coalesce(s.expires_at, s.ask_again_at, '-infinity') <= postbox.now();

-- name: due_to_end
select p.id
from creators.youtube_subscriptions s join creators.profiles p on p.id = s.profile_id
where not p.tracked and s.expires_at > postbox.now()
    and (s.pending_mode is distinct from 'unsubscribe' or s.ask_again_at <= postbox.now())
order by s.expires_at desc
limit $1;
