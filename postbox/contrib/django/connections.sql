-- name: has_written
select pg_current_xact_id_if_assigned() is not null as has_written
