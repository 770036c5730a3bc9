-- What the pipeline's formulas share. Each function is one query or expression, so that the planner
-- inlines it. A "moment" is a time in days since 1970, which keeps the arithmetic plain.

create or replace function creators.day_end(day date) returns timestamptz
language sql immutable parallel safe
return (day + 1)::timestamp at time zone 'UTC';

create or replace function creators.moment(at timestamptz) returns float8
language sql stable parallel safe
return date_part('epoch', at) / 86400;

-- A row that was stored after its day, without a time of its own, counts as the end of that day.
create or replace function creators.moment_in(day date, at timestamptz) returns float8
language sql stable parallel safe
return least(creators.moment(at), day - date '1970-01-01' + 1);

create or replace view creators.observations as
select
    profile_id,
    day,
    creators.moment_in(day, observed_at) as moment,
    creators.plausible(followers) as followers,
    creators.plausible(total_views) as views,
    creators.plausible(post_count) as posts
from creators.profile_metrics;

-- The followers at a past moment, on the line between the observations around it. With none in the
-- month before, this is the first observation after it, and `moment` says when that was.
create or replace function creators.followers_from(profile bigint, wanted float8)
returns table (moment float8, followers float8)
language sql stable parallel safe as $$
    select
        case when earlier.moment is null then later.moment else wanted end,
        coalesce(
            earlier.followers + (later.followers - earlier.followers)
                * ((wanted - earlier.moment) / (later.moment - earlier.moment)),
            later.followers
        )
    from (
        select o.moment, o.followers from creators.observations o
        where o.profile_id = profile
            and o.day >= date '1970-01-01' + floor(wanted)::integer
            and o.moment > wanted
            and o.followers is not null
        order by o.day
        limit 1
    ) later
    left join (
        select o.moment, o.followers from creators.observations o
        where o.profile_id = profile
            and o.day <= date '1970-01-01' + floor(wanted)::integer
            and o.day >= date '1970-01-01' + floor(wanted)::integer - 31
            and o.moment <= wanted
            and o.followers is not null
        order by o.day desc
        limit 1
    ) earlier on true
$$;

-- A count at a moment, from a few observations, newest first, of which only the first may be later.
-- Past the newest it goes on at their pace, for at most `reach` days and twice the time they span.
create or replace function creators.count_at(
    moments float8[], counts bigint[], wanted float8, reach float8
) returns bigint
language sql immutable parallel safe
return case
    when moments[1] > wanted then
        counts[2] + trunc(
            (counts[1] - counts[2]) * ((wanted - moments[2]) / (moments[1] - moments[2]))
        )::bigint
    when moments[1] > moments[cardinality(moments)] then
        counts[1] + greatest(-counts[1], trunc(
            (counts[1] - counts[cardinality(counts)]) * least(
                least(wanted - moments[1], reach) / (moments[1] - moments[cardinality(moments)]),
                2
            )
        )::bigint)
    else counts[1]
end;

-- A video's views at the end of a day, from its three newest counts up to the day after. It had no
-- views at its release, and has none before.
create or replace function creators.closing_views(
    video bigint, released_at timestamptz, on_day date
) returns table (views bigint, counted_on date)
language sql stable parallel safe as $$
    select
        creators.count_at(moments[:3], counts[:3], creators.moment(creators.day_end(on_day)), 3),
        counted_on
    from (
        select
            array_agg(moment) || creators.moment(released_at) as moments,
            array_agg(views) || 0::bigint as counts,
            max(day) as counted_on
        from (
            select day, creators.moment_in(day, observed_at) as moment, views
            from creators.video_stats
            where video_id = video
                and day between on_day - 7 and on_day + 1
                and observed_at > released_at
                and released_at < creators.day_end(on_day)
                and creators.plausible(views) is not null
            order by day desc
            limit 3
        ) newest
        offset 0
    ) seen
$$;

-- Every link of a watcher to a profile, present or past. It stands at the end of a day if it was
-- added before then and removed no earlier.
create or replace view creators.link_periods as
select
    s.owner_id, w.workspace_id, l.watcher_id, l.profile_id, l.added_at,
    timestamptz 'infinity' as removed_at
from creators.watcher_profiles l
join creators.watchers w on w.id = l.watcher_id
join creators.workspaces s on s.id = w.workspace_id
union all
select owner_id, workspace_id, watcher_id, profile_id, added_at, removed_at
from creators.past_links;
