from datetime import UTC, datetime, timedelta

import pytest

from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.profiles.jobs import ScheduleInactiveProfileRetries
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profile
from postbox.queues.admin.jobs import JobFilter
from tests.handlers.instagram.support import (
    DAY,
    get,
    handles,
    items,
    job_row,
    run_daily_schedule,
    start_import,
)


@pytest.fixture
def add_profile(service):
    async def add(handle, *, days_ago=1, watched=True):
        seen = datetime.now(UTC) - timedelta(days=days_ago)
        snapshot = ProfileSnapshot(
            platform="instagram", external_id=handle, handle=handle, followers=5, observed_at=seen
        )
        profile_id = await store_profile(service.db, snapshot)
        if watched:
            await watch(service.db, [profile_id])
        return profile_id

    return add


async def profiles(service):
    return {
        profile["external_id"]: (profile["handle"], profile["followers"], profile["active"])
        for profile in await items(service, "/api/profiles")
    }


async def import_state(service, import_id):
    run = await get(service, f"/api/imports/{import_id}")
    return run["state"], run["done"], run["failed"]


async def test_an_import_is_done_when_a_collector_has_read_the_profile(service, collector):
    import_id = await start_import(service, "Mira.Backt")
    [job] = await collector.lease()
    assert (job["job_type"], job["payload"]) == ("watcher_import", {"handle": "mira.backt"})
    assert await import_state(service, import_id) == ("running", 0, 0)

    await collector.complete(
        job, biography="Brot, with @jon", follower_count=1200, links=["https://shop.example"]
    )

    assert await import_state(service, import_id) == ("finished", 1, 0)
    assert await profiles(service) == {"9001": ("mira.backt", 1200, True)}
    assert await service.db.fetchval("select tracked from creators.profiles")
    assert {link["value"] for link in await items(service, "/api/links")} == {
        "@jon",
        "https://shop.example",
    }
    queued = {job["name"] for job in await items(service, "/api/jobs", state="ready")}
    assert {"DetectProfileLanguage", "ScheduleProfileRelatedCalculations"} <= queued


async def test_importing_a_missing_profile_fails_its_item_with_the_reason(service, collector):
    import_id = await start_import(service, "nobody")
    [job] = await collector.lease()

    assert (await collector.fail(job, "not_found")).status == 200

    assert await import_state(service, import_id) == ("finished", 0, 1)
    [item] = await items(service, f"/api/imports/{import_id}/items")
    assert item["reason"] == "Instagram has no profile @nobody"


async def test_errors_are_tried_three_times_and_never_deactivate(service, collector, add_profile):
    await add_profile("mira")
    import_id = await start_import(service, "mira")
    for _ in range(3):
        await service.travel(80)
        [job] = await collector.lease()
        await collector.fail(job, "error", "unreadable page")
    await service.drain()

    assert "unreadable page" in (await job_row(service, job))["error"]
    assert await import_state(service, import_id) == ("finished", 0, 1)
    assert await service.db.fetchval("select not_found_days from creators.profiles") == 0
    await run_daily_schedule(service)
    assert await collector.lease() == []
    assert (await get(service, "/api/instagram/coverage"))["failed"] == 1


async def test_the_fifth_lease_that_runs_out_fails_the_import(service, collector):
    import_id = await start_import(service, "mira")
    for _ in range(5):
        [job] = await collector.lease()
        await service.travel(301)

    assert await collector.lease() == []
    await service.drain()
    assert (await job_row(service, job))["state"] == "failed"
    assert await import_state(service, import_id) == ("finished", 0, 1)


async def test_imports_come_first_then_priority_profiles_then_the_stalest(
    service, collector, add_profile
):
    await add_profile("discovered", days_ago=9, watched=False)
    await add_profile("fresh", days_ago=0)
    await add_profile("recent")
    await add_profile("stale", days_ago=5)
    leader = await add_profile("leader")
    await service.db.execute(
        "update creators.profiles set on_leaderboard = true where id = $1", leader
    )

    await run_daily_schedule(service)
    await start_import(service, "new")

    assert handles(await collector.lease(limit=10)) == [
        "new",
        "leader",
        "stale",
        "recent",
        "discovered",
    ]


async def test_a_profile_has_one_open_scrape_and_one_a_day(service, collector, add_profile):
    await add_profile("mira")
    await run_daily_schedule(service)
    await run_daily_schedule(service)
    import_id = await start_import(service, "mira")

    [job] = await collector.lease(limit=10)
    await collector.complete(job, id="mira")
    await run_daily_schedule(service)

    assert await import_state(service, import_id) == ("finished", 1, 0)
    assert await collector.lease() == []
    await service.travel(DAY)
    await run_daily_schedule(service)
    assert [job["job_type"] for job in await collector.lease(limit=10)] == ["daily_scrape"]


@pytest.mark.parametrize("collector_settings", [{"pace": 0, "daily_backlog": 2}])
async def test_the_backlog_is_capped_and_coverage_shows_what_is_left(
    service, collector, add_profile
):
    for handle in "abc":
        await add_profile(handle)
    await run_daily_schedule(service)
    await run_daily_schedule(service)

    found, missing = await collector.lease(limit=10)
    await collector.complete(found, id="a")
    await collector.fail(missing, "not_found")

    coverage = await get(service, "/api/instagram/coverage")
    assert [coverage[count] for count in ("active", "scraped", "not_found", "due")] == [3, 1, 1, 1]
    await run_daily_schedule(service)
    assert handles(await collector.lease(limit=10)) == ["c"]


async def test_an_import_takes_over_the_open_daily_scrape(service, collector, add_profile):
    await add_profile("first", days_ago=2)
    await add_profile("mira")
    await run_daily_schedule(service)
    await start_import(service, "mira")

    jobs = await collector.lease(limit=10)

    assert handles(jobs) == ["mira", "first"]
    assert [(job["job_type"], job.get("account_id")) for job in jobs] == [
        ("watcher_import", None),
        ("daily_scrape", "first"),
    ]


async def test_cancelling_or_deleting_a_scrape_ends_its_import_and_a_retry_mends_it(
    service, collector
):
    import_id = await start_import(service, "leased", "cancelled", "deleted")
    leased, cancelled, deleted = sorted(
        job["id"] for job in await items(service, "/api/jobs", name="InstagramScrape")
    )
    [job] = await collector.lease()

    await service.box.jobs.cancel(JobFilter(ids=[leased, cancelled]))
    await service.box.jobs.delete(JobFilter(ids=[deleted]))
    await service.drain()

    assert (await collector.complete(job)).status == 409
    assert await import_state(service, import_id) == ("finished", 0, 3)
    assert (await items(service, f"/api/imports/{import_id}/items"))[2]["reason"].endswith(
        "@deleted was cancelled"
    )

    await service.box.jobs.retry(JobFilter(ids=[cancelled]))
    await collector.scrape()
    assert await import_state(service, import_id) == ("finished", 1, 2)
    assert await service.db.fetchval("select tracked from creators.profiles")


async def test_a_cancellation_that_the_first_release_left_queued_ends_its_import(service):
    import_id = await start_import(service, "mira")
    await service.box.jobs.cancel(JobFilter(name="InstagramScrape"))
    await service.box.jobs.cancel(JobFilter(name="InstagramScrape.cancelled"))  # it had no hook
    await service.drain()
    assert await import_state(service, import_id) == ("running", 0, 0)

    await service.db.execute(
        "select postbox.dispatch('CloseCancelledInstagramScrape', $1::text::jsonb)",
        '{"username": "mira"}',
    )
    await service.drain()

    assert await import_state(service, import_id) == ("finished", 0, 1)


async def test_a_cancellation_that_is_taken_back_at_once_fails_nothing(service):
    import_id = await start_import(service, "mira")
    [job] = await items(service, "/api/jobs", name="InstagramScrape")

    await service.box.jobs.cancel(JobFilter(ids=[job["id"]]))
    await service.box.jobs.retry(JobFilter(ids=[job["id"]]))
    await service.drain()

    assert await import_state(service, import_id) == ("running", 0, 0)


async def test_a_renamed_account_stays_one_profile(service, collector, add_profile):
    await add_profile("mira")
    await run_daily_schedule(service)
    await collector.scrape(id="mira", username="mira.backt", follower_count=6)
    assert await profiles(service) == {"mira": ("mira.backt", 6, True)}

    await start_import(service, "mira.kocht")
    await collector.scrape(id="mira", follower_count=7)
    assert await profiles(service) == {"mira": ("mira.kocht", 7, True)}


async def test_a_known_account_that_took_the_handle_of_another_is_followed(
    service, collector, add_profile
):
    await add_profile("mira")
    await add_profile("jon", days_ago=0)
    await run_daily_schedule(service)

    assert await collector.scrape(id="jon", follower_count=9) == "stored"

    assert await profiles(service) == {"mira": (None, 5, True), "jon": ("mira", 9, True)}


async def test_whoever_takes_over_a_handle_is_never_stored_on_the_old_profile(
    service, collector, add_profile
):
    await add_profile("mira")
    await run_daily_schedule(service)

    assert await collector.scrape(id="stranger", follower_count=999) == "handle_taken"

    assert await profiles(service) == {"mira": (None, 5, True)}
    assert (await get(service, "/api/instagram/coverage"))["without_handle"] == 1


async def test_importing_a_taken_handle_makes_a_second_profile(service, collector, add_profile):
    await add_profile("mira")
    await run_daily_schedule(service)
    await start_import(service, "mira")

    await collector.scrape(id="stranger", follower_count=999)

    assert await profiles(service) == {"mira": (None, 5, True), "stranger": ("mira", 999, True)}


async def test_three_days_not_found_deactivate_and_a_retry_revives(service, collector, add_profile):
    await add_profile("mira")
    for _ in range(3):
        assert await profiles(service) == {"mira": ("mira", 5, True)}
        await run_daily_schedule(service)
        [job] = await collector.lease()
        await collector.fail(job, "not_found")
        await service.travel(DAY)
    await run_daily_schedule(service)
    assert await profiles(service) == {"mira": ("mira", 5, False)}
    assert await collector.lease() == []

    await service.box.dispatch(ScheduleInactiveProfileRetries())
    await service.drain()
    await collector.scrape(id="mira", follower_count=6)

    assert await profiles(service) == {"mira": ("mira", 6, True)}
