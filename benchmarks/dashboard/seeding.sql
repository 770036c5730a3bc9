-- name: is_seeded
select exists (select from postbox.flows)

-- name: has_failed
select exists (select from postbox.stopped)

-- name: history
-- Ids run from 1 to 5,100,000, and every 51st is left for a failed job. Only the oldest job holds
-- "needle".
insert into postbox.history (id, created_at, started_at, finished_at, process, priority, attempts,
    part, name, queue, args, tags)
select n, at, at, at + interval '20 ms', 1, 0, 1, n / 730000,
    case when n = 1 then 'Rare' else 'Job' || n % 40 end, 'queue-' || n % 10,
    format('{"user_id":%s,"title":"%s"}', n % 200000,
        case when n = 1 then 'needle' else 'Chapter ' || n end),
    case when n % 1000 = 7 then array['vip'] end
from generate_series(1, 5100000) n,
    lateral (select now() - (5100000 - n) * interval '100 ms' as at) time
where n % 51 <> 0;
insert into postbox.kinds (name, route, defaults, limits, has_hook, remote, secret)
select name, jsonb_build_object('name', name, 'queue', min(queue)), '{}', '{}', false, false, '{}'
from postbox.history group by name;
select setval('postbox.ids', 7000000)

-- name: failed
delete from postbox.history where id = any(array(select generate_series(51, 5100000, 51)::bigint));
insert into postbox.stopped (id, created_at, started_at, finished_at, priority, attempts, state,
    by_flow, name, queue, args, error, cause)
select n, now(), now(), now(), 0, 3, 'failed', false, 'Ping', 'drain', format('{"number":%s}', n),
    error, postbox.cause(error)
from generate_series(51, 5100000, 51) n,
    format((array['TimeoutError: order %s took too long', 'HTTP 503 for user %s',
        'KeyError: row %s has no price'])[1 + n / 51 % 3], n) error

-- name: waiting
-- 800,000 are due, in queues that no worker serves; 100,000 are scheduled; the newest 100,000 are
-- one batch.
insert into postbox.live (id, lane, ready_at, created_at, priority, name, queue, args, flow, step)
select 5100001 + n, postbox.lane('queue-' || n % 10, 'Job' || n % 40, false),
    now() + case
        when n < 100000 then interval '30 days'
        else n * interval '1 ms' - interval '1 hour'
    end,
    now(), 0, 'Job' || n % 40, 'queue-' || n % 10,
    format('{"user_id":%s,"title":"Chapter %s"}', n % 200000, 5100001 + n),
    case when n >= 900000 then 6500000 end, case when n >= 900000 then 0 end
from generate_series(0, 999999) n

-- name: flows
insert into postbox.flows (id, root, depth, kind, state, allow_failures, total, callbacks,
    created_at)
select id, id, 0, 'batch', case when id = 6500000 then 'running' else 'succeeded' end, false,
    case when id = 6500000 then 100000 else 0 end, '{}', now()
from generate_series(6450001, 6500000) id

-- name: forget_earlier_runs
delete from postbox.history where id > 7000000

-- name: runs
-- Every name has run on every host at every step that is kept.
truncate postbox.runs;
insert into postbox.runs
select step, at, 'host-' || host, 'queue-' || n % 10, 'Job' || n, 13, 12, 1, 0, 0.3, 2
from postbox.chart_steps(),
    generate_series(date_bin(step, now() - kept_for, 'epoch'), now(), step) at,
    generate_series(1, 4) host, generate_series(0, 39) n

-- name: profiles
insert into creators.profiles (platform, external_id, handle, title, description, followers,
    refreshed_at)
select (array['youtube', 'instagram'])[1 + n % 2], 'UC' || lpad(n::text, 22, '0'), 'creator' || n,
    'Creator ' || n,
    repeat('About this creator. ', 10), 10 ^ (2 + n::bigint * 7919 % 5500 / 1000.0), now()
from generate_series(1, 100000) n;
insert into creators.watchers (workspace_id, name)
select 1, title from creators.profiles order by id;
insert into creators.watcher_profiles select id, id from creators.profiles;
insert into creators.contact_links (profile_id, kind, value)
select id, 'url', 'https://example.org/' || id from creators.profiles;
insert into creators.youtube_channels (profile_id, poll_tried_at, polled_at)
select id, now(), now() from creators.profiles where platform = 'youtube';
insert into creators.youtube_subscriptions (profile_id, token, secret, requested_under,
    verified_under, expires_at)
select id, id, '', '', '', now() + interval '5 days' from creators.profiles
where platform = 'youtube';
insert into creators.profile_metrics (profile_id, day, followers)
select id, current_date - age, followers - age from creators.profiles, generate_series(0, 89) age
where age = 0 or id <= 1000;
insert into creators.videos (profile_id, external_id, title, published_at)
select id, id || '-' || n, 'A video', now() - n * interval '1 day'
from creators.profiles, generate_series(1, 200) n where id <= 1000;
insert into creators.pipeline_runs (day, finished_at) values (current_date - 1, now());
insert into creators.explorer (profile_id, day, followers, score, trend, tier, trending, platform)
select id, current_date - 1, followers, id % 1000 / 10.0, id % 77, 1, id % 20 = 0, platform
from creators.profiles;
insert into creators.leaderboard_entries
select current_date - 1, 0, 'gain', 7, 'top', n, n, 1000 - n from generate_series(1, 100) n;
insert into creators.import_runs (workspace_id, source, total) values (1, 'list.csv', 100000);
insert into creators.import_items (run_id, row, text, state)
select 1, id, handle, 'done' from creators.profiles
