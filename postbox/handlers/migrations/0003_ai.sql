-- The language and the category are on the profile itself.
create table creators.profile_insights (
    profile_id bigint primary key references creators.profiles on delete cascade,
    country text,
    keywords text[] not null,
    summary text not null,
    confidence real not null check (confidence between 0 and 1),
    quality smallint check (quality between 1 and 10),
    translations jsonb not null default '{}'
);

-- What was last asked about a profile and who answered, so that unchanged text is not sent again.
create table creators.ai_answers (
    profile_id bigint not null references creators.profiles on delete cascade,
    task text not null check (task in ('detection', 'quality', 'translation')),
    text_hash text not null,
    model text,
    model_version text,
    error text,
    answered_at timestamptz not null default postbox.now(),
    primary key (profile_id, task)
);

-- What each task sends.
create view creators.ai_inputs as
select 'detection' as task, id as profile_id,
    json_build_object('name', left(title, 200), 'bio', left(description, 2000))::text as input
from creators.profiles
where description ~ '\S'
union all
select 'quality', p.id, json_build_object('bio', left(p.description, 2000), 'summary', i.summary)::text
from creators.profile_insights i
join creators.profiles p on p.id = i.profile_id
union all
select 'translation', profile_id, json_build_object('summary', summary)::text
from creators.profile_insights;

create table creators.tags (
    id bigint generated always as identity primary key,
    name text not null unique,
    alias_of bigint references creators.tags check (alias_of <> id),
    kept_apart boolean not null default false,  -- someone undid a merge, so it is never merged again
    reviewed_at timestamptz,
    model text,
    model_version text
);
create index on creators.tags (alias_of) where alias_of is not null;

create table creators.profile_tags (
    profile_id bigint not null references creators.profiles on delete cascade,
    tag_id bigint not null references creators.tags,
    primary key (profile_id, tag_id)
);
create index on creators.profile_tags (tag_id);

create view creators.canonical_tags as
with recursive resolved as (
    select id as tag_id, id as canonical_id, name from creators.tags where alias_of is null
    union all
    select t.id, r.canonical_id, r.name from resolved r join creators.tags t on t.alias_of = r.tag_id
)
select * from resolved;
