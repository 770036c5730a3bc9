-- name: busy
-- A part-filled chunk of new videos waits a minute for more, and the tour need not wait with it.
select exists (
    select from postbox.jobs
    where state in ('running', 'waiting') or state = 'ready' and name <> 'FetchNewYouTubeVideo'
);

-- name: succeeded
select count(*) as jobs, count(distinct name) as kinds from postbox.jobs where state = 'succeeded';

-- name: failed
select name, error from postbox.jobs where state <> 'succeeded' and attempts > 0 order by id;
