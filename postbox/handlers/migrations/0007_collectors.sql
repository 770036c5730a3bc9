alter table creators.collectors
    add recent text[] not null default '{}',  -- its last outcomes, newest first
    add signed_out_pages integer,  -- since its last signed-in page; null if it has read none
    add answered_at timestamptz,  -- when Instagram last gave it a profile, or said there is none
    add refused_handle text;  -- the last handle that Instagram has refused it since

-- The handles that Instagram refused to a collector, and has answered for to none since.
create table creators.refused_handles (
    handle text primary key,
    refusals integer not null default 1,
    refused_at timestamptz not null
);
