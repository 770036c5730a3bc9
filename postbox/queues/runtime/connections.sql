-- name: set_up_session
set default_transaction_isolation = 'read committed';
set lock_timeout = {0};
set statement_timeout = {1};
-- A process that freezes inside a transaction must not keep its rows locked.
set idle_in_transaction_session_timeout = '10s';
set idle_session_timeout = 0;
select set_config('transaction_timeout', '0', false)
where current_setting('transaction_timeout', true) is not null;
select set_config('synchronous_commit', 'on', false)
where current_setting('synchronous_commit') = 'off';

-- name: begin_pooled
begin isolation level read committed;
set local lock_timeout = {0};
set local statement_timeout = {1};
set local idle_in_transaction_session_timeout = '10s';
select set_config('transaction_timeout', '0', true)
where current_setting('transaction_timeout', true) is not null;
select set_config('synchronous_commit', 'on', true)
where current_setting('synchronous_commit') = 'off';
