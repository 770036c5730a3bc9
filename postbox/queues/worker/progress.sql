-- name: store
update postbox.processes set progress = $2 where id = $1
