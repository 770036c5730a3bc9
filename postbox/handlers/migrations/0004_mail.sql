create table creators.mail_recipients (
    owner_id bigint primary key references creators.owners on delete cascade,
    unsubscribe_token uuid not null unique default gen_random_uuid(),
    unsubscribed_at timestamptz
);

-- Made before the first attempt, so that every attempt has the same Message-ID and Date.
create table creators.mails (
    id uuid primary key default gen_random_uuid(),
    owner_id bigint not null references creators.owners on delete cascade,
    due_at timestamptz not null,
    gathering boolean not null,  -- a digest that still takes notifications
    sent_at timestamptz
);
create index on creators.mails (owner_id, due_at);

create table creators.notifications (
    id bigint generated always as identity primary key,
    owner_id bigint not null references creators.owners on delete cascade,
    kind text not null check (kind in ('video', 'import', 'leaderboard')),
    subject_key text not null,
    profile_id bigint references creators.profiles on delete set null,
    facts jsonb not null,
    mail_id uuid references creators.mails,
    gathered boolean not null default false,  -- another notification's job sends its mail
    created_at timestamptz not null default postbox.now(),
    unique (owner_id, kind, subject_key)
);
create index on creators.notifications (mail_id);
create index on creators.notifications (profile_id);
