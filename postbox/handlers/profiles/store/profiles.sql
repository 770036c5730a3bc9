-- name: store
with seen as (
    select distinct on (platform, external_id) *, coalesce(observed_at, postbox.now()) as at
    from json_to_recordset($1::json) as s(
        platform text, external_id text, handle text, title text, description text, avatar_url text,
        declared_country text, declared_keywords text, is_private boolean,
        followers bigint, following bigint, post_count bigint, total_views bigint,
        observed_at timestamptz
    )
    order by platform, external_id, observed_at desc
), written as (
    insert into creators.profiles as p (
        platform, external_id, handle, title, description, avatar_url, declared_country,
        declared_keywords, is_private, followers, following, post_count, total_views, refreshed_at
    )
    select platform, external_id, handle, title, description, avatar_url, declared_country,
        declared_keywords,
        coalesce(is_private, false), followers, following, post_count, total_views, at
    from seen
    on conflict (platform, external_id) do update set
        handle = coalesce(excluded.handle, p.handle),
        title = coalesce(excluded.title, p.title),
        description = coalesce(excluded.description, p.description),
        avatar_url = coalesce(excluded.avatar_url, p.avatar_url),
        declared_country = excluded.declared_country,
        declared_keywords = excluded.declared_keywords,
        is_private = coalesce(
            (
                select is_private from seen
                where platform = p.platform and external_id = p.external_id
            ),
            p.is_private
        ),
        -- A missing count is hidden, except on the platforms in $2, which may merely not show one.
        followers = coalesce(
            excluded.followers, case when p.platform = any($2::text[]) then p.followers end
        ),
        following = coalesce(excluded.following, p.following),
        post_count = coalesce(excluded.post_count, p.post_count),
        total_views = excluded.total_views,
        refreshed_at = excluded.refreshed_at,
        not_found_days = 0, not_found_on = null, retries = 0, retry_at = null,
        active = p.active or p.deactivation_reason is not distinct from 'not_found',
        deactivated_at = case when p.deactivation_reason <> 'not_found' then p.deactivated_at end,
        deactivation_reason = nullif(p.deactivation_reason, 'not_found')
    where p.refreshed_at is null or p.refreshed_at <= excluded.refreshed_at
    returning id, platform, external_id
), stored as (
    select seen.*, coalesce(written.id, (
        select id
        from creators.profiles p
        where (p.platform, p.external_id) = (seen.platform, seen.external_id)
    )) as id, written.id is not null as is_latest
    from seen left join written using (platform, external_id)
), handle_moved as (
    update creators.profiles p set handle = null
    where p.id = any(array(
        select earlier.id from stored s cross join lateral (
            select id from creators.profiles
            where platform = s.platform
                and handle = s.handle
                and coalesce(refreshed_at, '-infinity') <= s.at
            offset 0
        ) earlier
        where s.is_latest
        except select id from stored
    ))
), overtaken as (
    -- An observation that arrives after its day's run changes that day and the later ones.
    update creators.pipeline_runs set outdated = true
    where day = any(array(
        select day from creators.pipeline_runs
        where day >= (select min(at) at time zone 'UTC' from seen)::date and not outdated
        for update skip locked
    ))
), metrics as (
    insert into creators.profile_metrics as m (
        profile_id, day, followers, following, post_count, total_views, observed_at
    )
    select id, (at at time zone 'UTC')::date, followers, following, post_count, total_views, at
    from stored where id is not null
    on conflict (profile_id, day) do update set
        followers = excluded.followers,
        following = coalesce(excluded.following, m.following),
        post_count = coalesce(excluded.post_count, m.post_count),
        total_views = coalesce(excluded.total_views, m.total_views),
        observed_at = excluded.observed_at
    -- The day keeps its newest observation of the followers, whose time the figures rest on.
    where (m.followers is not null, m.observed_at)
        <= (excluded.followers is not null, excluded.observed_at)
)
select external_id, id from stored;

-- name: ensure
insert into creators.profiles (platform, external_id)
select $1, external_id from unnest($2::text[]) as external_id order by external_id
on conflict do nothing;

-- name: by_external_id
select external_id, id from creators.profiles where platform = $1 and external_id = any($2::text[]);

-- name: by_handle
select id
from creators.profiles
where platform = $1 and handle = $2
order by refreshed_at desc nulls last
limit 1;

-- name: count_not_found
-- Being found resets the count, so a day on which nobody looked neither adds to a streak nor ends
-- it.
with missed as (
    update creators.profiles
    set not_found_days = not_found_days + 1,
        not_found_on = (postbox.now() at time zone 'UTC')::date
    where id = any($1::bigint[])
        and active
        and not_found_on is distinct from (postbox.now() at time zone 'UTC')::date
    returning id, not_found_days
)
insert into creators.profile_misses (profile_id, missed_at, deactivated)
select id, postbox.now(), not_found_days >= $2 from missed
returning profile_id, deactivated;

-- name: deactivate
update creators.profiles
set active = false, deactivated_at = postbox.now(), deactivation_reason = $2::text, retries = 0,
    retry_at = case when $2::text = 'not_found' then postbox.now() + interval '1 day' end
where id = any($1::bigint[]) and active
returning id;

-- name: take_due_retries
-- 2, 4, ... 128 days, less an hour, so that the daily run does not miss one by seconds.
update creators.profiles
set retries = retries + 1,
    retry_at = postbox.now() + interval '24 hours' * 2 ^ least(retries + 1, 7) - interval '1 hour'
where id = any(array(
    select id from creators.profiles where retry_at <= postbox.now() and not active
    order by retry_at limit $1 for no key update skip locked
))
returning id;

-- name: identity
select platform, handle from creators.profiles where id = $1;

-- name: by_platform
select platform, array_agg(id order by id) as ids
from creators.profiles
where id = any($1::bigint[])
group by platform;
