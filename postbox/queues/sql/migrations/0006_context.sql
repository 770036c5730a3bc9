-- What hooks carry from a dispatch to its runs, such as a trace's id. It is apart from the jobs, so
-- that those without any pay nothing. Of a debounced job's rows, the last counts.
create table postbox.carried (
    id bigint,  -- of a job or flow
    number bigint generated always as identity,
    context jsonb not null,
    primary key (id, number)
);
