-- name: succeed
select accepted, accepted_at, had_flows from postbox.succeed($1, $2, $3, $4, $5)

-- name: succeed_if_completed
select accepted, accepted_at, had_flows from postbox.succeed_if_completed($1, $2, $3, $4, $5)

-- name: bound_statements
select set_config('statement_timeout', $1::bigint::text, true)
