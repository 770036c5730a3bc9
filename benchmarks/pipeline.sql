-- name: seed
-- Rows are written a day at a time, as they are in real use, so one profile's history is spread
-- over the table.
do $$
declare
    size integer := current_setting('benchmark.profiles');
    yesterday date := current_date - 1;
begin
    -- No foreign key checks: seeding is not what is measured.
    set local session_replication_role = replica;
    perform setseed(0.5);
    perform creators.ensure_stats_month(yesterday - n) from generate_series(0, 34) n;
    insert into creators.workspaces (id, owner_id, name)
    select n, 1, 'Workspace' from generate_series(2, size / 500) n;
    insert into creators.profiles (platform, external_id, handle, title, category, followers,
        watched, refreshed_at)
    select (array['youtube', 'instagram'])[1 + n % 2], 'UC' || lpad(n::text, 22, '0'),
        'creator' || n, 'Creator ' || n,
        (array['food', 'music', 'travel'])[1 + n % 3], 10 ^ (2 + 5.5 * random()), true, now()
    from generate_series(1, size) n;
    insert into creators.watchers (workspace_id, name)
    select 1 + id % (size / 500), title from creators.profiles;
    insert into creators.watcher_profiles select id, id, yesterday - 40 from creators.profiles;
    insert into creators.videos (profile_id, external_id, title, published_at)
    select p.id, p.id || '-' || n, 'A post', yesterday + 1 - 35 * random() * interval '1 day'
    from creators.profiles p, generate_series(1, 3) n order by 4;

    for age in reverse 34..0 loop
        insert into creators.profile_metrics
            (profile_id, day, observed_at, followers, post_count, total_views)
        select id, yesterday - age, yesterday - age + random() * interval '23 hours',
            followers * (1 - age * (id % 97 - 20) / 2e4::float8 + random() / 200), 99 - age / 9,
            followers * (90 - age)
        from creators.profiles where random() > 0.03;
        insert into creators.video_stats (video_id, day, observed_at, views, likes, comments)
        select id, yesterday - age, yesterday - age + interval '23 hours',
            (id % 9973) * (40 - age), (id % 997) * (40 - age) / 9, id % 31
        from creators.videos where published_at < yesterday - age + 1;
    end loop;
end $$;

-- name: backend_pids
select array(select pid from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid());

-- name: counts
select (select count(*) from creators.explorer where score is not null) as scores,
    (select count(*) from creators.profile_previews) as images,
    (select count(*) from creators.videos where title = 'Pushed') as pushed;
