-- name: due
-- Jobs and profiles are read in one snapshot, so a scrape that is just completing shows as either open or done.
with open as materialized (
    select args ->> 'username' as handle from postbox.jobs
    where name = $1 and state in ('waiting', 'scheduled', 'ready', 'running')
)
select handle, case when priority then 'priority' when watched then 'tracked' else 'discovered' end
from creators.instagram_today p
where state = 'due' and not exists (select from open where handle = p.handle)
order by priority desc, priority or watched desc, refreshed_at nulls first, id
limit greatest(0, $2 - (select count(*) from open));

-- name: coverage
select (postbox.now() at time zone 'UTC')::date as day, count(*) as active,
    count(*) filter (where state = 'scraped') as scraped,
    count(*) filter (where state = 'not_found') as not_found,
    count(*) filter (where state = 'failed') as failed,
    count(*) filter (where state = 'without_handle') as without_handle,
    count(*) filter (where state = 'due') as due
from creators.instagram_today;

-- name: holder
select id, external_id from creators.profiles where platform = 'instagram' and handle = $1
order by refreshed_at desc nulls last limit 1;

-- name: is_awaited
select exists (select from creators.import_items where value = $1 and state = 'pending' and platform = 'instagram')
    or exists (select from creators.waiting_links where target = $1);

-- name: release_handle
update creators.profiles set handle = null where id = $1;

-- name: record_failed
update creators.profiles set scrape_failed_on = (postbox.now() at time zone 'UTC')::date
where platform = 'instagram' and handle = $1;
