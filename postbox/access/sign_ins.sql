-- name: start
with expired as (delete from access.sign_ins where expires_at < postbox.now())
insert into access.sign_ins (digest, token_id, expires_at)
values ($1, $2, postbox.now() + $3::interval);

-- name: find
select t.id, t.name, t.scope
from access.sign_ins s join access.tokens t on t.id = s.token_id
where s.digest = $1 and s.expires_at > postbox.now() and t.revoked_at is null;

-- name: end
delete from access.sign_ins where digest = $1;
