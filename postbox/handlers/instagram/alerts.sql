-- name: now
select postbox.now()
