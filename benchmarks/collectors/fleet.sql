-- name: seed
insert into creators.profiles (platform, external_id, handle, refreshed_at)
select 'instagram', n::text, 'user' || n, postbox.now() - interval '1 day'
from generate_series(1, $1) n;

-- name: stored
-- A success is counted in the transaction that stores a result, so a profile stored twice would
-- show there.
select (select count(*) from creators.profile_metrics) as profiles,
    (select sum(successes)::bigint from creators.collectors) as completions,
    (select count(*) from creators.video_stats) as posts;
