-- name: create
insert into creators.import_runs (workspace_id, watcher_id, source, total, failed, skipped)
values ($1, $2, $3, $4, $5, $6)
returning id;

-- name: start
update creators.import_runs set started_at = coalesce(started_at, postbox.now()) where id = $1;

-- name: open_items
select id, state, kind, value from creators.import_items
where run_id = $1 and platform = $2 and state in ('pending', 'failed')
order by id;

-- name: open_targets
select id, kind, value from creators.import_items
where id = any($1::bigint[]) and state in ('pending', 'failed') and platform = $2;

-- name: pending
select id
from creators.import_items
where run_id = $1 and state = 'pending' and platform = coalesce($2, platform);

-- name: finish
with before as (
    select id, state from creators.import_items
    where id = any($1::bigint[]) and state in ('pending', 'failed')
    order by id for update
), changed as (
    update creators.import_items i
    set state = case when o.profile_id is null then 'failed' else 'done' end,
        profile_id = o.profile_id,
        reason = case
            when o.profile_id is null then coalesce(o.reason, i.reason, 'its job was cancelled')
        end
    from unnest($1::bigint[], $2::bigint[], $3::text[]) as o(id, profile_id, reason)
    join before using (id)
    where i.id = o.id and i.id = any($1::bigint[])
    returning i.run_id, i.row, i.profile_id, before.state = 'failed' as had_failed
)
select changed.*, r.workspace_id, r.watcher_id
from changed
join creators.import_runs r on r.id = changed.run_id;

-- name: lock_run
-- A statement of its own, so that the next one sees what the run's other jobs committed.
select from creators.import_runs where id = $1 for no key update;

-- name: skip_repeats
with skipped as (
    update creators.import_items later
    set state = 'skipped', reason = later.value || ' is the same profile as another in this row'
    where later.run_id = $1 and later.row = any($2::integer[]) and later.state = 'done'
        and exists (
            select from creators.import_items earlier
            where earlier.run_id = $1 and earlier.row = later.row and earlier.text = later.text
                and earlier.profile_id = later.profile_id and earlier.id < later.id
        )
    returning id
)
select count(*) from skipped;

-- name: count
with before as (
    select id, finished_at from creators.import_runs where id = $1
), counted as (
    update creators.import_runs r
    set done = done + $2, failed = failed + $3, skipped = skipped + $4, total = total - $4,
        finished_at = coalesce(
            r.finished_at, case when done + $2 + failed + $3 = total - $4 then postbox.now() end
        )
    from before where r.id = before.id
    returning r.*, before.finished_at is null and r.finished_at is not null as just_ended
)
select c.id, s.owner_id, c.total, c.failed
from counted c join creators.workspaces s on s.id = c.workspace_id where just_ended;
