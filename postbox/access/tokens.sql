-- name: create
insert into access.tokens (name, scope, digest) values ($1, $2, $3) returning id;

-- name: find
-- Its use is noted once a minute, so that reading does not become writing.
with found as (
    select id, name, scope, last_used_at from access.tokens where digest = $1 and revoked_at is null
), noted as (
    update access.tokens set last_used_at = now()
    where id = (
        select id from access.tokens
        where id = (
            select id from found
            where last_used_at is null or last_used_at < now() - interval '1 minute'
        )
        for no key update skip locked
    )
)
select id, name, scope from found;

-- name: list
select id, name, scope, created_at, last_used_at, revoked_at from access.tokens order by id;

-- name: revoke
update access.tokens set revoked_at = coalesce(revoked_at, now()) where id = $1 returning name;

-- name: any_admin
select exists (select from access.tokens where scope = 'admin');
