"""What Instagram's refusals and unreadable pages do to jobs, collectors and alerts."""

from datetime import UTC, datetime

import pytest

from postbox.handlers.instagram.standin.collector import to_result
from postbox.handlers.instagram.standin.site import Account, Post
from postbox.monitoring.attention import survey
from tests.handlers.instagram.support import (
    DAY,
    get,
    handles,
    items,
    job_row,
    post,
    queue_scrapes,
    start_import,
)

HOUR = 3600


async def resting(service):
    return [entry["rest_reason"] for entry in await items(service, "/api/collectors")]


async def alerts(service):
    found = (await survey(service.box, service.settings)).alerts
    return {alert.kind: alert.summary for alert in found if alert.page == "/collectors"}


async def report(service, collector, *outcomes):
    """Has the collector end one new scrape in each of these ways."""
    for outcome in outcomes:
        number = await service.db.fetchval("select count(*) from postbox.jobs")
        await queue_scrapes(service, f"user{number}")
        [*_, job] = await collector.lease(limit=50)
        if outcome == "stored":
            reply = await collector.complete(job, id=str(job["id"]))
        else:
            reply = await collector.fail(job, outcome)
        assert reply.status == 200, reply


async def work_off(collector, code):
    """Serves jobs until there are none for it. Instagram refuses handles that begin "dead"."""
    while jobs := await collector.lease():
        if handles(jobs)[0].startswith("dead"):
            await collector.fail(jobs[0], code)
        else:
            await collector.complete(jobs[0], id=str(jobs[0]["id"]))


@pytest.mark.parametrize("code", ["throttled", "login_required"])
async def test_a_handle_that_is_always_refused_rests_one_collector_once_and_then_fails(
    service, collector, rival, code
):
    import_id = await start_import(service, "dead")
    await queue_scrapes(service, "a", "b", "c")

    await work_off(collector, code)
    await work_off(rival, code)

    assert await resting(service) == [code, None]
    assert len(await items(service, "/api/profiles")) == 3

    for number in range(4):
        await service.travel(HOUR + 1)
        await queue_scrapes(service, f"later{number}")
        await work_off(rival, code)
        assert await resting(service) == [None, None]
    await service.drain()
    [item] = await items(service, f"/api/imports/{import_id}/items")
    assert (item["state"], code in item["reason"]) == ("failed", True)


@pytest.mark.parametrize(("dead", "rests"), [(1, 1), (2, 6), (3, 12)])
async def test_a_lone_collector_gets_past_handles_that_are_always_refused(
    service, collector, dead, rests
):
    await start_import(service, *(f"dead{number}" for number in range(dead)))
    await queue_scrapes(service, "a", "b", "c")
    await work_off(collector, "throttled")

    for _ in range(rests):
        await service.travel(901)
        await work_off(collector, "throttled")

    assert len(await items(service, "/api/profiles")) == 3


async def test_a_blocked_fleet_keeps_resting_and_costs_no_job_a_try(service, collector, rival):
    await report(service, collector, "stored")
    await report(service, rival, "stored")
    job_ids = await queue_scrapes(service, *"abcd")

    for _ in range(8):
        for each in (collector, rival):
            while jobs := await each.lease():
                await each.fail(jobs[0], "login_required")
        assert await resting(service) == ["login_required"] * 2
        await service.travel(DAY + 1)

    for job_id in job_ids:
        assert (await get(service, f"/api/jobs/{job_id}"))["attempts"] == 0


async def test_an_expired_login_raises_an_alert_until_instagram_answers_again(service, collector):
    await report(service, collector, "stored", "login_required")
    assert list(await alerts(service)) == ["collector_signed_out"]

    await service.travel(HOUR + 1)
    await report(service, collector, "error")
    assert list(await alerts(service)) == ["collector_signed_out"]

    await report(service, collector, "stored")
    assert await alerts(service) == {}


async def read_pages(service, collector, count, *, signed_in):
    post = Post(id="1", taken_at=datetime(2024, 5, 1, tzinfo=UTC))
    account = Account(id="9001", username="mira", posts=[post])
    for _ in range(count):
        await queue_scrapes(service, "mira")
        await collector.scrape(**to_result(account, signed_in=signed_in))


async def test_a_lapsed_login_raises_an_alert_though_pages_are_still_served(service, collector):
    await read_pages(service, collector, 3, signed_in=False)
    assert await alerts(service) == {}  # it never was signed in

    await read_pages(service, collector, 1, signed_in=True)
    await read_pages(service, collector, 2, signed_in=False)
    assert await alerts(service) == {}

    await read_pages(service, collector, 20, signed_in=False)
    assert "was signed in" in (await alerts(service))["collector_signed_out"]

    await read_pages(service, collector, 1, signed_in=True)
    assert await alerts(service) == {}


async def test_a_resumed_collector_may_stay_signed_out(service, collector):
    await read_pages(service, collector, 1, signed_in=True)
    await read_pages(service, collector, 3, signed_in=False)
    assert list(await alerts(service)) == ["collector_signed_out"]
    [entry] = await items(service, "/api/collectors")

    await post(service, f"/api/collectors/{entry['id']}/resume")
    await read_pages(service, collector, 3, signed_in=False)

    assert await alerts(service) == {}


async def test_resuming_a_collector_ends_its_alert(service, collector):
    await report(service, collector, "login_required")
    [entry] = await items(service, "/api/collectors")

    await post(service, f"/api/collectors/{entry['id']}/resume")

    assert await alerts(service) == {}


@pytest.mark.parametrize("collector_settings", [{"pace": 0, "throttled_rest": 0}])
async def test_failures_in_a_row_raise_an_alert_and_missing_profiles_do_not(service, collector):
    await report(service, collector, *["not_found"] * 5, "error", "error", "error", "throttled")
    assert await alerts(service) == {}

    await report(service, collector, "throttled")

    assert "its last 5 scrapes (throttled)" in (await alerts(service))["collector_failing"]


async def test_unreadable_pages_raise_an_alert_even_among_good_ones(service, collector):
    await report(service, collector, *["unreadable", "stored"] * 4)
    assert await alerts(service) == {}

    await report(service, collector, "unreadable")
    assert "5 of its last 9 pages" in (await alerts(service))["pages_unreadable"]

    await report(service, collector, *["stored"] * 12)
    assert await alerts(service) == {}


async def test_profiles_whose_posts_cannot_be_found_are_stored_and_raise_the_alert(
    service, collector
):
    results = [{"is_private": True}, {"media_count": 0}, {"posts": None}, *[{}] * 5]
    for number, differences in enumerate(results):
        assert await alerts(service) == {}
        await queue_scrapes(service, f"user{number}")
        result = {"id": str(number), "media_count": 41, "posts": []} | differences
        assert await collector.scrape(**result) == "stored"

    assert list(await alerts(service)) == ["pages_unreadable"]


async def test_an_unreadable_page_spends_a_try_and_stores_nothing(service, collector):
    await queue_scrapes(service, "mira")
    [job] = await collector.lease()

    await collector.fail(job, "unreadable", "no profile in a known shape")

    assert (await job_row(service, job))["attempts"] == 1
    assert await resting(service) == [None]
    assert await items(service, "/api/profiles") == []
