-- name: any_left
select exists (select from postbox.live where name = 'DoNothing');

-- name: seconds_taken
select extract(epoch from max(finished_at) - min(started_at)) from postbox.jobs
where name = 'DoNothing' and id >= $1;

-- name: connections
select count(*) from pg_stat_activity where backend_type = 'client backend';

-- name: checked_in
select count(*) from creators.collectors;
