-- name: get
select id, root, parent, step, kind, name, state, allow_failures, total, succeeded, failed, cancelled, created_at, finished_at
from postbox.flows where id = $1

-- name: cancel
select postbox.cancel_flow($1)

-- name: failed_members
with recursive below as (select $1::bigint as id union all select f.id from postbox.flows f join below on f.parent = below.id)
select array(select s.id from postbox.stopped s join below on s.flow = below.id where s.state = 'failed')
