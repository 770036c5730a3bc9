-- name: missing_metrics
select count(*) from creators.profiles p,
    generate_series(greatest($1::timestamptz, date_trunc('day', p.first_seen_at)),
        $2::timestamptz - interval '1 day', '1 day') day
where p.tracked
    and not exists (select from creators.profile_metrics m
        where m.profile_id = p.id and m.day = day.day::date);

-- name: missing_statistics
select count(*) from creators.videos v,
    generate_series(date_trunc('day', v.published_at) + interval '1 day',
        $2::timestamptz - interval '1 day', '1 day') day
where v.published_at >= $1 and v.first_seen_at < day.day
    and not exists (select from creators.video_stats s
        where s.video_id = v.id and s.day = day.day::date);

-- name: counted_on
select count(*) from creators.video_stats where day = $1;

-- name: stored
select count(*) from creators.videos where external_id = any($1::text[]);

-- name: import_run
select done, finished_at from creators.import_runs;

-- name: failed
select count(*) from postbox.jobs where state = 'failed';
