create table payments.received (
    id        bigint generated always as identity primary key,
    reference text not null unique,
    cents     bigint not null
);
