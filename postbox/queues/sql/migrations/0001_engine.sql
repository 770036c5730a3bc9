-- The one source of time for jobs, limits and schedules. Tests replace it to travel.
create function postbox.now() returns timestamptz language sql volatile as 'select clock_timestamp()';

-- Jobs and flows share one series of ids, so an id alone names either.
create sequence postbox.ids as bigint;

-- Jobs that have not ended. A claim writes only columns that no index mentions, and the fillfactor leaves
-- room for the new row version on the same page, so claiming touches no index.
create table postbox.live (
    id bigint primary key default nextval('postbox.ids'),
    lane bigint not null,
    ready_at timestamptz not null,  -- infinity while it waits on other jobs
    created_at timestamptz not null,
    started_at timestamptz,         -- of the latest run
    process bigint,                 -- who holds the claim
    priority int not null,
    failures int not null default 0,
    name text not null,
    queue text not null,
    args text not null,             -- one line of JSON
    flow bigint,
    step int,                       -- its place in a chain, 0 in a batch, negative for a callback
    unique_key bytea,
    unique_until timestamptz,
    frees_key boolean,              -- unique only until it starts
    limit_key text collate "C",
    tags text[],
    crashes int,
    lone_crashes int,
    retrying_for float8,            -- seconds of runs and backoff that count toward retry_for
    held_by text,                   -- the limit that sent it back to wait
    wait_reason text,
    error text,
    progress bigint[]               -- done, total
) with (
    fillfactor = 45,
    autovacuum_vacuum_scale_factor = 0.02,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on
);
create index live_claim on postbox.live (lane, priority, ready_at, id);
create index live_by_key on postbox.live (lane, priority, limit_key, ready_at, id) where limit_key is not null;
create unique index live_unique on postbox.live (unique_key) where unique_key is not null;
create index live_members on postbox.live (flow, step) where flow is not null;
create index live_held on postbox.live (held_by) where held_by is not null;
create index live_tags on postbox.live using gin (tags) where tags is not null;

-- Jobs that succeeded, in a ring of partitions: pruning truncates the oldest, so none is ever missing.
create table postbox.history (
    id bigint not null,
    created_at timestamptz not null,
    started_at timestamptz not null,
    finished_at timestamptz not null,
    process bigint not null,
    priority int not null,
    attempts int not null,
    part smallint not null,
    name text not null,
    queue text not null,
    args text not null,
    flow bigint,
    step int,
    tags text[],
    result jsonb
) partition by list (part);
create index history_id on postbox.history (id);
create index history_members on postbox.history (flow, step) where flow is not null;
create index history_tags on postbox.history using gin (tags) where tags is not null;

-- PostgreSQL compresses arguments over 2 KB, and its default method takes longer than all the rest of a job.
do $$ begin
    alter table postbox.live alter args set compression lz4;
    alter table postbox.history alter args set compression lz4;
exception when feature_not_supported then null;
end $$;

create table postbox.history_parts (
    part smallint primary key,
    opened_at timestamptz,  -- null while empty
    closed_at timestamptz
);
do $$ begin
    for part in 0..7 loop
        execute format('create table postbox.history_%s partition of postbox.history for values in (%1$s)', part);
        insert into postbox.history_parts values (part, case when part = 0 then postbox.now() end);
    end loop;
end $$;

-- Jobs that failed or were cancelled, with all that a retry needs.
create table postbox.stopped (
    id bigint primary key,
    created_at timestamptz not null,
    started_at timestamptz,
    finished_at timestamptz not null,
    priority int not null,
    attempts int not null,
    state text not null check (state in ('failed', 'cancelled')),
    by_flow boolean not null,  -- cancelled by its flow, which may revive it
    name text not null,
    queue text not null,
    args text not null,
    flow bigint,
    step int,
    unique_key bytea,
    frees_key boolean,
    limit_key text collate "C",
    tags text[],
    error text,
    cause text  -- postbox.cause(error), which is too slow to work out whenever failures are grouped
);
create index stopped_by_state on postbox.stopped (state, id);
create index stopped_members on postbox.stopped (flow) where flow is not null;
create index stopped_tags on postbox.stopped using gin (tags) where tags is not null;

create table postbox.errors (
    job bigint not null,
    attempt int not null,
    started_at timestamptz,
    at timestamptz not null,
    error text not null,
    traceback text
);
create index errors_by_job on postbox.errors (job);

-- What handlers wrote to ctx.log.
create table postbox.logs (
    job bigint,
    id bigint generated always as identity,
    attempt int not null,
    at timestamptz not null,
    level text not null,
    message text not null,
    primary key (job, id)
);

-- The tags that operators monitor, and the tags and job names that they have silenced.
create table postbox.marks (
    kind text check (kind in ('monitored-tag', 'silenced-tag', 'silenced-name')),
    value text,
    primary key (kind, value)
);

-- Chains and batches. Both count their members as these end.
create table postbox.flows (
    id bigint primary key,
    root bigint not null,
    parent bigint,
    step int,
    depth int not null,
    kind text not null check (kind in ('chain', 'batch')),
    name text,
    state text not null check (state in ('waiting', 'running', 'succeeded', 'failed', 'cancelled')),
    allow_failures boolean not null,
    total int not null,
    succeeded int not null default 0,
    failed int not null default 0,
    cancelled int not null default 0,
    callbacks jsonb not null,  -- those not queued yet
    callbacks_open int not null default 0,
    halted_by text check (halted_by in ('member', 'parent', 'operator')),
    reported text,             -- the outcome that its parent has counted
    created_at timestamptz not null,
    started_at timestamptz,
    finished_at timestamptz,
    check (least(succeeded, failed, cancelled, callbacks_open) >= 0 and succeeded + failed + cancelled <= total)
) with (fillfactor = 70);
create index flows_members on postbox.flows (parent, step) where parent is not null;
create index flows_by_root on postbox.flows (root);

-- Whoever may hold claims: a worker process, or one lease given out over the network.
create table postbox.processes (
    id bigint primary key,
    epoch int not null default 0,  -- claims carry it, so that one lost on the way cannot land late
    remote boolean not null default false,
    host text not null,
    pid int,
    started_at timestamptz not null default clock_timestamp(),
    seen_at timestamptz not null default clock_timestamp(),
    expires_at timestamptz not null,
    dead boolean not null default false,
    blameless boolean not null default false,  -- it left on purpose, so its jobs did not crash
    stop_asked boolean not null default false,
    job bigint,                                -- of a remote lease
    queues text[] not null default '{}',
    names text[] not null default '{}',
    missing jsonb not null default '{}',       -- job name to the reason why it cannot run here
    pools jsonb not null default '[]'
) with (fillfactor = 30);

-- Queues on which some process wants to be woken.
create table postbox.waiters (
    queue text,
    listener bigint,
    until timestamptz not null,
    primary key (queue, listener)
);

create table postbox.cancellations (job bigint primary key, process bigint not null);

create table postbox.queues (
    name text primary key,
    paused boolean not null default false,
    concurrency int check (concurrency > 0)  -- an operator's choice of slots in each process
);

-- What workers have recorded about each job name, for producers that do not have the class.
create table postbox.kinds (
    name text primary key,
    route jsonb not null,
    defaults jsonb not null,
    limits text[] not null,
    has_hook boolean not null,
    remote boolean not null,
    secret text[] not null
);

create table postbox.limits (
    name text primary key,
    rule jsonb not null,      -- in force
    declared jsonb not null,  -- by the latest worker
    configured boolean not null,
    overridden boolean not null default false,
    held_until timestamptz,
    hold_reason text,
    failed_at timestamptz[] not null default '{}'
);

create table postbox.limit_use (
    name text,
    key text collate "C",
    charged_at timestamptz[] not null default '{}',
    charged int[] not null default '{}',
    holders bigint[] not null default '{}',  -- jobs that were running when last seen
    day date,
    used bigint not null default 0,
    used_by jsonb not null default '{}',
    stale_at timestamptz not null default '-infinity',
    primary key (name, key)
) with (fillfactor = 50);

create table postbox.schedules (
    name text primary key,
    job text not null,
    args jsonb not null,
    queue text,
    cron text not null,
    timezone text not null,
    enabled boolean not null,
    configured boolean not null,
    paused boolean not null default false,
    next_at timestamptz not null,
    last_at timestamptz,
    last_job bigint
);

-- Figures for charts. Each run counts once for every one of postbox.chart_steps().
create table postbox.runs (
    step interval,
    at timestamptz,
    host text,
    queue text,
    name text,
    started bigint not null,
    succeeded bigint not null,
    retried bigint not null,
    failed bigint not null,
    run_seconds float8 not null,
    wait_seconds float8 not null,
    primary key (step, at, host, queue, name)
) with (fillfactor = 85);

-- What one claim took from one track or key, and where to go on.
create type postbox.claimed as (
    track int,
    ids bigint[],
    args text,            -- a line for each id
    failures int[],       -- null when all are on their first try
    in_flows boolean,
    started_at timestamptz,
    waited float8,        -- seconds, in all
    last_at timestamptz,  -- ready_at of the last id
    next_at timestamptz,  -- when the track has work again
    next_id bigint,
    next_key text,
    refused_by text       -- the limit that cut it short
);
