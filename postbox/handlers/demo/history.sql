-- name: backdate
with owner as (update creators.owners set name = 'Demo', email = 'demo@example.org'),
    links as (update creators.watcher_profiles set added_at = $1)
update creators.profiles set first_seen_at = $1;

-- name: make_retry_due
update creators.profiles set retry_at = $2 where id = $1;
