-- name: clear
delete from creators.leaderboard_entries where day = $1 and (workspace_id = 0) = $2;

-- name: store
-- $2 chooses between the global lists, which hold everyone, and those of each workspace.
with members as (
    select 0 as workspace_id, id as profile_id from creators.profiles where $2
    union all
    select distinct workspace_id, profile_id from creators.link_periods
    where not $2 and added_at < creators.day_end($1) and removed_at >= creators.day_end($1)
), boards (number, metric, period) as (
    values
        (1, 'gain', 1), (2, 'gain', 7), (3, 'gain', 30),
        (4, 'growth', 1), (5, 'growth', 7), (6, 'growth', 30),
        (7, 'score', 30)
), ranked as (
    select m.workspace_id, f.profile_id, v.board, v.value,
        row_number() over (
            partition by v.board, v.value > 0, m.workspace_id
            order by abs(v.value) desc, f.profile_id
        ) as rank
    from members m
    join creators.daily_figures f on f.day = $1 and f.profile_id = m.profile_id
    left join creators.daily_scores s on s.day = $1 and s.profile_id = m.profile_id
    cross join lateral (
        values
            (1, f.gain_1::float8, true),
            (2, f.gain_7, true),
            (3, f.gain_30, true),
            (4, f.growth_1, f.followers - f.gain_1 >= $4),
            (5, f.growth_7, f.followers - f.gain_7 >= $4),
            (6, f.growth_30, f.followers - f.gain_30 >= $4),
            (7, s.score, true)
    ) v (board, value, qualifies)
    where v.qualifies and v.value <> 0
)
insert into creators.leaderboard_entries (
    day, workspace_id, metric, period, list, rank, profile_id, value
)
select $1, r.workspace_id, b.metric, b.period, case when r.value > 0 then 'top' else 'flop' end,
    r.rank, r.profile_id, r.value
from ranked r join boards b on b.number = r.board
where r.rank <= $3;

-- name: mark_members
with members as (
    select profile_id
    from creators.leaderboard_entries
    where workspace_id = 0 and day between $1::date - 6 and $1
), changed as (
    select id
    from creators.profiles
    where on_leaderboard <> (id in (select profile_id from members))
    order by id for no key update
)
update creators.profiles
set on_leaderboard = not on_leaderboard
where id = any(array(select id from changed));

-- name: newcomers
-- Each one's best place, among the profiles that held none of the first places in the week before.
with leaders as (
    select * from creators.leaderboard_entries
    where day between $1::date - 7 and $1 and workspace_id = 0 and list = 'top' and rank <= $2
)
select distinct on (profile_id) profile_id, metric, period, rank
from leaders
where day = $1 and profile_id not in (select profile_id from leaders where day < $1)
order by profile_id, rank, metric, period;
