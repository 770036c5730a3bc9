-- name: has_dispatched
select exists (
    select from pg_locks
    where pid = pg_backend_pid() and relation = to_regclass('postbox.live')
        and mode = 'RowExclusiveLock')
