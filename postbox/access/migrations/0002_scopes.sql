-- Apps bring scopes of their own.
alter table access.tokens drop constraint tokens_scope_check;

-- What an app may read of the tokens.
create view access.issued_tokens as
select id, name, scope, created_at, revoked_at from access.tokens;
