"""The days that 0.1.0 stored are worked out again, from the same observations."""

from datetime import timedelta

import pytest

from postbox.handlers.pipeline.jobs.run import start_backlog
from postbox.handlers.pipeline.store.publishing import days_owed
from scripts.store_dump import DUMPS
from tests.deploy.test_stored_dumps import restore

OBSERVATIONS = (
    "select profile_id, day, observed_at, followers, following, post_count, total_views"
    " from creators.profile_metrics order by 1, 2",
    "select video_id, day, observed_at, views, likes, comments"
    " from creators.video_stats order by 1, 2",
)


@pytest.fixture
def schemas():
    return ()


async def test_the_stored_days_are_mended_and_lose_no_observation(
    postgres, database_url, db, start_service
):
    restore(DUMPS / "0.1.0.dump.xz", postgres, database_url)
    newest = await db.fetchval("select max(day) from creators.pipeline_runs")
    # As when a profile gained priority: a day's row is 18 hours late, and its gain too large.
    profile_id = await db.fetchval("select min(profile_id) from creators.daily_figures")
    await db.execute(
        """
        update creators.profile_metrics
        set observed_at = day::timestamp at time zone 'UTC' + (day = $2)::int * interval '18 hours',
            followers = 5000 + 60 * (day - $2) + (day = $2)::int * 45
        where profile_id = $1
        """,
        profile_id,
        newest,
    )
    await db.execute("update creators.daily_figures set gain_1 = 105")
    observed = [await db.fetch(query) for query in OBSERVATIONS]

    service = await start_service()
    before = await (await service.client.get("/api/workspaces/1/rollups")).json()
    # What the nightly run does, for the dump's own time.
    owed = await days_owed(db, before=newest + timedelta(days=1))
    await start_backlog(service.box, service.settings, owed)
    await service.drain(["pipeline"])

    assert [await db.fetch(query) for query in OBSERVATIONS] == observed
    gains = "select gain_1 from creators.daily_figures where profile_id = $1 and gain_1 is not null"
    assert [row["gain_1"] for row in await db.fetch(gains, profile_id)] == [60] * 59
    assert not await db.fetch("select from creators.pipeline_runs where outdated")
    after = await (await service.client.get("/api/workspaces/1/rollups")).json()
    assert {row["day"] for row in before["items"]} <= {row["day"] for row in after["items"]}
    assert len(before["items"]) >= 60
    assert after["items"] != before["items"]
