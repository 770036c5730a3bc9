-- name: record
select postbox.record_steps(array(
    select s from json_populate_recordset(null::postbox.new_step, $1) s))

-- name: store
select postbox.store_steps(array(
    select s from json_populate_recordset(null::postbox.new_step, $1) s))

-- name: load
select coalesce(json_agg(postbox.step_json(s)), '[]') from postbox.steps s where job = $1

-- name: wait_for
select postbox.wait_for(json_populate_record(null::postbox.new_step, $1), $2)

-- name: start_run
select postbox.start_run(
    json_populate_record(null::postbox.new_step, $1), $2::text::jsonb, $3::text)

-- name: send_once
select postbox.send_once(
    json_populate_record(null::postbox.new_step, $1), $2, $3, $4::text::jsonb)
