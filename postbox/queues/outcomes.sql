-- name: settle
select job, became from postbox.settle($1, $2)
