-- name: wait_on
with others as (delete from postbox.waiters where listener = $1 and queue <> all($2::text[]))
insert into postbox.waiters select unnest($2::text[]), $1, clock_timestamp() + interval '1 minute'
on conflict (queue, listener) do update set until = excluded.until

-- name: set_up_session
set default_transaction_isolation = 'read committed';
set statement_timeout = 0;
set idle_session_timeout = 0
