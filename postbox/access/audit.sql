-- name: record
insert into access.audit (actor, token_id, address, action, detail) values ($1, $2, $3, $4, $5);

-- name: list
select id, at, actor, token_id, address, action, detail
from access.audit where id < coalesce($1, 9223372036854775807) order by id desc limit $2;
