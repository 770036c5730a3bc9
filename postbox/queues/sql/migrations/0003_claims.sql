-- breaking
-- Workers of 0.1.0 record outcomes without their claim, through functions that are gone.

-- The public view stays, for whatever users have built on it. The functions define it again.
create or replace view postbox.jobs as
select id, name, queue, args::jsonb as args, state, null::text collate "C" as wait_reason,
    attempts, error, created_at, started_at, finished_at
from postbox.stopped;
drop view if exists postbox.job_details;
drop type postbox.claimed cascade;

alter table postbox.live
    drop progress,
    add completed_at timestamptz,  -- its success has committed, but its handler has not returned
    add result jsonb,              -- what committed with that success
    add interruptions int;         -- runs in a row that were cut short while others were not

-- With this condition, only a query that names a lane can use the index. Otherwise a planner that
-- believes the table to be empty reads all of it to find an id. PostgreSQL 17 would strike the
-- condition from queries if the column could not be null.
alter table postbox.live alter lane drop not null;
drop index postbox.live_claim;
create index live_claim on postbox.live (lane, priority, ready_at, id) where lane is not null;

-- Room for a new version of every row of a page, since flows are counted in sets.
alter table postbox.flows set (fillfactor = 45);

alter table postbox.processes
    add progress jsonb,    -- job id to [done, total]
    add last_runs json,    -- the runs that made it exit, as postbox.settle takes them
    add schedules text[] not null default '{}',
    add limits text[] not null default '{}';

-- No running process declares it.
alter table postbox.schedules add retired boolean not null default false;
alter table postbox.limits add retired boolean not null default false;

alter table postbox.kinds add hooks text[] not null default '{}';  -- 'failed', 'cancelled'
update postbox.kinds set hooks = '{failed}' where has_hook;
alter table postbox.kinds drop has_hook;

-- The jobs that were blamed for a process's silence, in case it turns out to have had no crash.
create table postbox.crashes (
    process bigint primary key,
    jobs bigint[] not null,
    alone boolean not null,
    at timestamptz not null
);

-- Members that a handler's transaction has added, until their flow has taken them in. That
-- transaction must not lock the flow, which every other member needs in order to end.
create table postbox.additions (
    id bigint generated always as identity primary key,
    root bigint not null,
    flow bigint not null,
    plan jsonb not null,
    lines text not null
);

-- What all hosts must agree on.
create table postbox.installation (
    only_row boolean primary key default true check (only_row),
    history interval not null  -- how long finished jobs are kept
);
-- 0.1.0 did not store this, but it filled each part of the history for a sixth of that time.
insert into postbox.installation (history)
select greatest(interval '7 days', date_trunc('day', justify_hours(6 * min(closed_at - opened_at))))
from postbox.history_parts;

-- A job on its way into postbox.live.
create type postbox.new_job as (
    id bigint,
    lane bigint,
    ready_at timestamptz,
    priority int,
    name text,
    queue text,
    args text,
    flow bigint,
    step int,
    unique_key bytea,
    unique_until timestamptz,
    frees_key boolean,
    limit_key text collate "C",
    tags text[]
);

-- A claim from one track that has limits or chunks.
create type postbox.claim_request as (
    queue text,
    lane bigint,
    priority int,
    from_at timestamptz,    -- with from_id, where to start reading
    from_id bigint,
    calls int,              -- the most handler calls to claim
    chunk int,              -- jobs in a call
    chunk_wait float8,      -- seconds that a chunk may wait to fill
    limits text[],
    keyed_limits text[],
    after_key text,         -- keys take turns from here on
    older_than timestamptz  -- newer keyed jobs give way to another track
);

-- What one claim took from one track, and where to go on.
create type postbox.claimed as (
    track int,
    ids bigint[],
    args text,             -- a line for each id
    earlier_runs json,     -- id to [failures, interruptions, retrying_for], if it has run before
    keys text[],           -- of keyed jobs, for charging them
    in_flows boolean,
    started_at timestamptz,
    waited float8,         -- seconds, in all
    first_at timestamptz,  -- ready_at of the first id
    last_at timestamptz,   -- and of the last
    next_at timestamptz,   -- when the track has work again
    next_id bigint,
    next_key text,
    refused_by text        -- the limit that allowed nothing
);
