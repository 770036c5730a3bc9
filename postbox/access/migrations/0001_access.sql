create table access.tokens (
    id           bigint generated always as identity primary key,
    name         text not null,
    scope        text not null check (scope in ('admin', 'read', 'dispatch', 'collector')),
    digest       bytea not null unique,
    created_at   timestamptz not null default now(),
    last_used_at timestamptz,
    revoked_at   timestamptz
);

create table access.sign_ins (
    digest     bytea primary key,
    token_id   bigint not null references access.tokens,
    expires_at timestamptz not null
);

create table access.audit (
    id       bigint generated always as identity primary key,
    at       timestamptz not null,
    actor    text not null,
    token_id bigint references access.tokens,
    address  text,
    action   text not null,
    detail   jsonb not null
);
create index audit_by_time on access.audit (at);
