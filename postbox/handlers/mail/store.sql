-- name: add
insert into creators.notifications (owner_id, kind, subject_key, profile_id, facts)
select o.id, $3::jsonb ->> 'type', $4, $2, $3
from creators.owners o
where
    o.id = any(
        array(select owner_id from creators.profile_owners where profile_id = $2) || $1::bigint
    )
    and o.email <> ''
    and not exists (
        select from creators.mail_recipients where owner_id = o.id and unsubscribed_at is not null
    )
order by o.id
on conflict (owner_id, kind, subject_key) do nothing
returning id;

-- name: pending
select n.owner_id, n.mail_id, m.due_at, o.timezone, o.quiet_from, o.quiet_until
from creators.notifications n
join creators.owners o on o.id = n.owner_id
left join creators.mails m on m.id = n.mail_id
left join creators.videos v
    on n.kind = 'video' and v.external_id = n.subject_key and v.profile_id = n.profile_id
where n.id = $1 and not n.gathered and m.sent_at is null and o.email <> ''
    -- One that has a mail goes on even if its video is withdrawn: the mail may be a digest.
    and (n.mail_id is not null or v.available is not false)
    and not exists (
        select from creators.mail_recipients where owner_id = o.id and unsubscribed_at is not null
    );

-- name: unconfirmed_videos
select p.platform, v.external_id, v.counted_at
from creators.notifications n
join creators.profiles p on p.id = n.profile_id
join creators.videos v on v.external_id = n.subject_key and v.profile_id = n.profile_id
where (n.id = $1 or n.mail_id = $2) and n.kind = 'video' and v.available
    and (v.upcoming is null or coalesce(v.counted_at, '-infinity') < $3);

-- name: ask_for_lookup
update creators.notifications
set lookup_asked_at = case when lookup_asked_at >= $2 then lookup_asked_at else $3 end
where id = $1
returning lookup_asked_at;

-- name: lock_recipient
insert into creators.mail_recipients as r (owner_id) values ($1)
on conflict (owner_id) do update set unsubscribed_at = r.unsubscribed_at where false;

-- name: join_digest
update creators.notifications n set mail_id = m.id, gathered = true
from creators.mails m
where n.id = $1 and m.owner_id = n.owner_id and m.gathering and m.due_at > (select postbox.now())
returning true;

-- name: open_mail
-- A mail is due an hour after the one that came $3 mails before it. If that is not yet, it gathers
-- until then.
with slot as (
    select postbox.now() as now, (
        select due_at + interval '1 hour' from creators.mails where owner_id = $2
        order by due_at desc offset $3::integer - 1 limit 1
    ) as opens_at
), mail as (
    insert into creators.mails (owner_id, due_at, gathering)
    select $2, greatest(now, opens_at), coalesce(opens_at > now, false) from slot
    returning id, due_at
)
update creators.notifications n set mail_id = mail.id from mail where n.id = $1
returning mail.id as mail_id, mail.due_at;

-- name: postpone_digest
update creators.mails set due_at = greatest(due_at, $2) where id = $1 and gathering;

-- name: close_mail
update creators.mails m set gathering = false
from creators.owners o join creators.mail_recipients r on r.owner_id = o.id
where m.id = $1 and o.id = m.owner_id
returning m.id, m.due_at as date, o.email as recipient, r.unsubscribe_token;

-- name: items
select
    case
        when v.id is null then n.facts
        else n.facts || jsonb_build_object('upcoming', v.upcoming, 'starts_at', v.starts_at)
    end as facts,
    coalesce(p.title, '@' || p.handle, 'a profile') as profile,
    p.platform,
    count(*) over () as count
from creators.notifications n
left join creators.profiles p on p.id = n.profile_id
left join creators.videos v
    on n.kind = 'video' and v.external_id = n.subject_key and v.profile_id = n.profile_id
where n.mail_id = $1 and v.available is not false
order by n.id limit $2;

-- name: mark_sent
update creators.mails set sent_at = postbox.now() where id = $1;

-- name: is_subscribed
select unsubscribed_at is null from creators.mail_recipients where unsubscribe_token = $1;

-- name: unsubscribe
update creators.mail_recipients set unsubscribed_at = coalesce(unsubscribed_at, postbox.now())
where unsubscribe_token = $1;

-- name: unsubscribed_at
select unsubscribed_at from creators.mail_recipients where owner_id = $1;

-- name: resubscribe
update creators.mail_recipients
set unsubscribed_at = null
where owner_id = $1 and unsubscribed_at is not null
returning true;
