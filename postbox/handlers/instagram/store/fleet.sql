-- name: check_in
insert into creators.collectors (token_id, last_seen_at) values ($1, postbox.now())
on conflict (token_id) do update set last_seen_at = excluded.last_seen_at
returning
    extract(epoch from greatest(next_lease_at, rest_until, last_seen_at) - last_seen_at)::float8,
    case when rest_until > last_seen_at then rest_reason end,
    (select revoked_at is not null from access.issued_tokens where id = $1);

-- name: take_turn
-- It also describes the leased handles, which spares each lease a round trip.
-- The last subquery hides the array's length, so that PostgreSQL keeps one plan rather than make
-- one for each call.
with turn as (
    update creators.collectors set next_lease_at = postbox.now() + make_interval(secs => $2)
    where token_id = $1 and greatest(next_lease_at, rest_until, '-infinity') <= postbox.now()
        and exists (select from access.issued_tokens where id = $1 and revoked_at is null)
    returning true
)
select exists (
    select from creators.awaited_handles where handle = leased.handle and is_import offset 0
), (
    select external_id
    from creators.profiles
    where platform = 'instagram' and handle = leased.handle
    order by refreshed_at desc nulls last limit 1
)
from turn, unnest((select $3::text[])) with ordinality leased (handle, place) order by place;

-- name: record_answer
with forgotten as (delete from creators.refused_handles where handle = $2)
update creators.collectors
set successes = successes + ($3::text <> 'not_found')::int,
    failures = failures + ($3::text = 'not_found')::int,
    last_error = coalesce($4, last_error),
    recent = (array[$3::text] || recent)[:$5],
    signed_out_pages = case when $6::boolean then 0 else signed_out_pages + ($6 is false)::int end,
    answered_at = postbox.now(),
    refused_handle = null,
    last_seen_at = postbox.now()
where token_id = $1;

-- name: record_failure
update creators.collectors
set failures = failures + 1,
    last_error = $3,
    recent = (array[$2::text] || recent)[:$4],
    last_seen_at = postbox.now()
where token_id = $1;

-- name: record_refusal
-- The last select sees both tables as they were before this statement.
with handle_noted as (
    insert into creators.refused_handles as h (handle, refused_at) values ($2, postbox.now())
    on conflict (handle) do update set refusals = h.refusals + 1, refused_at = excluded.refused_at
), collector_noted as (
    update creators.collectors set refused_handle = $2 where token_id = $1
)
select case
    when earlier.handle is null or c.refused_handle <> $2 then 'collector'
    when c.refused_handle is null and c.answered_at > earlier.refused_at then 'handle'
    else 'unknown'
end, coalesce(earlier.refusals, 0)
from creators.collectors c
left join creators.refused_handles earlier on earlier.handle = $2
where c.token_id = $1;

-- name: rest
update creators.collectors
set rest_until = greatest(rest_until, postbox.now() + make_interval(secs => $2)), rest_reason = $3
where token_id = $1;

-- name: end_rest
update creators.collectors set rest_until = null, rest_reason = null, recent = '{}',
    signed_out_pages = null
where token_id = $1 returning true;

-- name: list
select
    t.id,
    t.name,
    t.revoked_at is not null,
    c.last_seen_at,
    coalesce(c.successes, 0),
    coalesce(c.failures, 0),
    c.last_error,
    case when c.rest_until > postbox.now() then c.rest_until end,
    case when c.rest_until > postbox.now() then c.rest_reason end,
    coalesce(c.recent, '{}'),
    coalesce(c.signed_out_pages, 0)
from access.issued_tokens t left join creators.collectors c on c.token_id = t.id
where (t.scope = 'collector' or c.token_id is not null) and t.id > $1
order by t.id limit $2;
