-- name: hold
select postbox.hold($4, $5, $6) as seconds from postbox.live
where id = $1 and process = $2 and started_at = $3

-- name: settle
select accepted, cancelled from postbox.settle($1, $2)
