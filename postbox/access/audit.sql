-- name: record
insert into access.audit (at, actor, token_id, address, action, detail)
values (postbox.now(), $1, $2, $3, $4, $5);

-- name: prune
delete from access.audit where id = any(array(
    select id from access.audit where at < (select postbox.now() - $1::interval)
    order by at limit 1000 for update skip locked
));

-- name: list
select id, at, actor, token_id, address, action, detail
from access.audit where id < coalesce($1, 9223372036854775807) order by id desc limit $2;
