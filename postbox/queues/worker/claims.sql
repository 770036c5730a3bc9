-- name: claim
select * from postbox.claim($1, $2, $3, $4, $5, $6, $7, $8)

-- name: claim_limited
select * from postbox.claim_limited($1, $2, $3)

-- name: add_keys
select postbox.add_keys($1, $2)

-- name: reconcile
select id, started_at from postbox.reconcile($1, $2, $3, $4)
