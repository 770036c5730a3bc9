from statistics import mean, median

import pytest

from postbox.handlers.pipeline.settings import PipelineSettings
from postbox.handlers.pipeline.store import figures, leaderboards, publishing, rollups
from tests.handlers.pipeline import formulas, seeded
from tests.handlers.pipeline.seeded import DAY, Profile, ago

SETTINGS = PipelineSettings(leaderboard_size=20)


@pytest.fixture
async def profiles(db):
    made = seeded.make_profiles(250, seed=7)
    await seeded.store(db, made)
    await calculate(db)
    return made


async def calculate(db, batch_size=1000):
    ranges = await figures.profile_ranges(db, batch_size)
    for first, last in ranges:
        await figures.store_figures(db, DAY, first, last, SETTINGS)
        await rollups.store_counts(db, DAY, first, last)
    await figures.store_scores(db, DAY, SETTINGS)
    for first, last in ranges:
        await figures.store_trends(db, DAY, first, last)


async def stored(db, table, column):
    return dict(map(tuple, await db.fetch(f"select profile_id, {column} from creators.{table}")))


async def test_figures_scores_and_trends_match_their_formulas(db, profiles):
    expected = {p.id: found for p in profiles if (found := formulas.figures(p))}
    for column in next(iter(expected.values())):
        assert await stored(db, "daily_figures", column) == pytest.approx(
            {id: found[column] for id, found in expected.items()}
        )
        assert len({found[column] for found in expected.values()}) > 1

    scores = await stored(db, "daily_scores", "score")
    assert scores == pytest.approx(formulas.scores(profiles), abs=0.0501)
    assert 100 < len(scores) < len(expected)

    trends = {p.id: trend for p in profiles if (trend := formulas.trend(p)) is not None}
    assert await stored(db, "daily_trends", "trend") == pytest.approx(trends)
    assert min(trends.values()) < 0 < max(trends.values())


async def test_scores_do_not_depend_on_the_batch_size(db, profiles):
    in_one = await stored(db, "daily_scores", "score")
    await calculate(db, batch_size=17)
    assert await stored(db, "daily_scores", "score") == in_one


async def test_rollups_match_their_formula_and_count_a_profile_once(db, profiles):
    watchers_of = {
        "watcher": {id: [id] for id in range(1, 41)},
        "workspace": {1: range(2, 41, 2), 2: range(1, 41, 2)},
        "owner": {1: range(1, 41)},
    }
    for scope, groups in watchers_of.items():
        async for ids in rollups.chunks(db, scope, 7):
            await rollups.store(db, DAY, scope, ids)
        for id, watcher_ids in groups.items():
            expected = formulas.rollup(profiles, watcher_ids)
            newest = await rollups.totals(db, scope, id, limit=1)
            assert newest == ([rollups.Rollup(day=DAY, **expected)] if expected else [])
    assert len(await rollups.watcher_ranges(db)) == 16


async def test_leaderboards_match_their_formula_and_break_ties_by_id(db, profiles):
    await leaderboards.store(db, DAY, SETTINGS, is_global=True)
    await leaderboards.store(db, DAY, SETTINGS, is_global=False)
    scores = await stored(db, "daily_scores", "score")

    expected = {}
    for workspace in (0, 1, 2):
        members = [
            p
            for p in profiles
            if not workspace
            or any(seeded.workspace_of(w) == workspace and on <= DAY for w, on in p.links.items())
        ]
        for metric, period in [("score", 30)] + [
            (m, days) for m in ("gain", "growth") for days in (1, 7, 30)
        ]:
            for name, sign in (("top", 1), ("flop", -1)):
                if ids := formulas.leaderboard(members, metric, period, sign, scores)[:20]:
                    expected[workspace, metric, period, name] = ids
    rows = await db.fetch(
        "select workspace_id, metric, period, list, array_agg(profile_id order by rank)"
        " from creators.leaderboard_entries group by 1, 2, 3, 4"
    )
    assert {tuple(row)[:4]: row[4] for row in rows} == expected
    assert len(expected) == 3 * 13


async def test_the_last_phase_matches_its_formulas(db, profiles):
    await publishing.finish_day(db, DAY, SETTINGS)
    await publishing.replace_explorer(db, DAY, SETTINGS)
    scores = await stored(db, "daily_scores", "score")
    measured = [(p, found) for p in profiles if (found := formulas.figures(p))]

    videos = await db.fetch(
        "select video_id, views_gained from creators.trending_videos order by rank"
    )
    assert [tuple(row) for row in videos] == formulas.trending_videos(profiles)[:20]

    flags = {
        p.id: (formulas.trend(p) or 0) >= 2
        and f["gain_7"] > 0
        and f["followers"] - f["gain_7"] >= 100
        for p, f in measured
    }
    assert await stored(db, "explorer", "trending") == flags
    assert any(flags.values())

    categories = await db.fetch("select * from creators.category_figures")
    assert len(categories) == 4
    for row in categories:
        members = [
            (p, f)
            for p, f in measured
            if (p.platform, p.category) == (row["platform"], row["category"])
        ]
        growths = [f["growth_30"] for _, f in members if f["growth_30"] is not None]
        assert (row["profiles"], row["followers"]) == (
            len(members),
            sum(f["followers"] or 0 for _, f in members),
        )
        assert row["median_growth_30"] == pytest.approx(median(growths))
        assert row["average_score"] == pytest.approx(
            mean(scores[p.id] for p, _ in members if p.id in scores), abs=0.06
        )


async def test_one_step_of_youtubes_rounding_is_no_trend(db):
    def stepping(id, platform, step):
        return Profile(
            id, platform, metrics={ago(d): (101_000 + step * (d < 3), 0, 0) for d in range(30)}
        )

    await seeded.store(
        db,
        [
            stepping(1, "youtube", 1000),
            stepping(2, "youtube", 2000),
            stepping(3, "instagram", 1000),
        ],
    )
    await calculate(db)
    assert await stored(db, "daily_trends", "trend") == pytest.approx(
        {1: 0, 2: 200 / 101, 3: 100 / 101}
    )


async def test_a_missing_day_and_a_newly_watched_profile_are_no_growth(db):
    with_gap = Profile(
        1, "youtube", metrics={ago(2): (500, 0, 0), ago(0): (500, 0, 0)}, links={1: ago(9)}
    )
    newcomer = Profile(
        2,
        "youtube",
        metrics={ago(1): (7000, 0, 0), DAY: (9000, 0, 0), ago(-1): (9000, 0, 0)},
        links={1: DAY},
    )
    await seeded.store(db, [with_gap, newcomer])
    await rollups.store_for_owner(db, 1, DAY, 3)

    days = await rollups.totals(db, "owner", 1, limit=9)
    assert [(day.followers, day.followers_change) for day in days] == [
        (9500, 0),
        (500, 0),
        (500, 0),
    ]
    assert (days[0].profiles_added, days[0].followers_adjustment) == (1, 9000)


async def test_retention_forgets_the_copies_of_old_youtube_counts_alone(db, profiles):
    await leaderboards.store(db, DAY, SETTINGS, is_global=True)
    age = await db.fetchval("select current_date - $1::date", DAY)
    platform_of = {profile.id: profile.platform for profile in profiles}
    for days, expected in ((age, {"youtube", "instagram"}), (age - 1, {"instagram"})):
        await publishing.forget_platform(db, "youtube", days)
        for table in ("daily_figures", "leaderboard_entries"):
            assert {platform_of[id] for id in await stored(db, table, "day")} == expected
