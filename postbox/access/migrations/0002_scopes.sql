-- Apps bring scopes of their own.
alter table access.tokens drop constraint tokens_scope_check;
