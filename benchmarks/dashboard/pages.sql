-- name: bare_scan
-- The least that a search of every job's arguments can do: no order, names, errors or secrets, and
-- ASCII alone.
select count(*) from (
    select args from postbox.live
    union all select args from postbox.history
    union all select args from postbox.stopped
) jobs
where strpos(lower(args collate "C"), 'nowhere') > 0
