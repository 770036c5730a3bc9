-- Each job's place in line, for classes with sequence_by or debounce. Until a job has its turn, its
-- ready_at is infinity.
create table postbox.turns (
    job bigint primary key,
    key bytea not null,
    place bigint not null,         -- the job's id, or that of the outermost flow around it
    has_turn boolean not null,
    in_sequence boolean not null,  -- it keeps its turn when it fails
    due_at timestamptz not null,   -- its ready_at to come; infinity while its flow holds it back
    latest_at timestamptz,         -- how far debouncing may put it off; null if nothing replaces it
    queue text not null,           -- whose workers to wake
    flow bigint,
    step int
) with (
    autovacuum_vacuum_scale_factor = 0.02,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0
);
create index turns_in_line on postbox.turns (key, place, (due_at = 'infinity'), job);
create index turns_given on postbox.turns (key) where has_turn;
create index turns_debounced on postbox.turns (key) where latest_at is not null;
create index turns_in_flows on postbox.turns (flow, step) where flow is not null;

-- Keys whose line has changed, until postbox.give_turns has looked at them.
create table postbox.changed_lines (
    id bigint generated always as identity primary key,
    key bytea not null
) with (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0
);

-- Runs during which someone asked for their job to run now.
create table postbox.hurried_runs (job bigint primary key, started_at timestamptz not null);

-- Only a schedule that was made at run time has a route: that of its job when it was put.
alter table postbox.schedules add route jsonb;
create index schedules_due on postbox.schedules (next_at, name)
where route is not null and enabled and not paused;
create index schedules_declared on postbox.schedules (name) where route is null;
