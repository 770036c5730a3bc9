-- name: due
-- Jobs and profiles are read in one snapshot, so a scrape that is just completing shows as either
-- open or done.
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

-- name: handle_status
select postbox.now() as now, holder.id as holder_id, holder.external_id as holder_account,
    exists (select from creators.awaited_handles where handle = $1) as awaited
from (select) one left join (
    select id, external_id from creators.profiles where platform = 'instagram' and handle = $1
    order by refreshed_at desc nulls last limit 1
) holder on true;

-- name: is_known
select exists (select from creators.profiles where platform = 'instagram' and external_id = $1);

-- name: failed_items
select i.id from creators.import_runs r join creators.import_items i on i.run_id = r.id
where coalesce(r.finished_at, 'infinity') >= (select created_at from postbox.jobs where id = $1)
    and i.state = 'failed' and i.platform = 'instagram' and i.value = $2;

-- name: release_handle
update creators.profiles set handle = null where id = $1;

-- name: record_failed
update creators.profiles set scrape_failed_on = (postbox.now() at time zone 'UTC')::date
where platform = 'instagram' and handle = $1;

-- name: waiting_items
select id from creators.import_items
where state = 'pending' and platform = 'instagram' and value = $1;

-- name: settle_links
update creators.waiting_links set linked_profile_id = $2, problem = $3
where target = $1
returning id, state;
