-- name: succeed
-- Both give up quickly on a lock, so that one held row cannot stall all outcomes.
select accepted, had_flows from set_config('lock_timeout', '250ms', true) timeout,
    postbox.succeed(case when timeout is not null then $1::bigint end, $2, $3, $4, $5)

-- name: settle
select job, became from set_config('lock_timeout', '250ms', true) timeout,
    postbox.settle(case when timeout is not null then $1::bigint end, $2)

-- name: keep_result
update postbox.history set result = $3 where id = $1 and process = $2
