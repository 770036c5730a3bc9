import logging
import time
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from postbox.handlers.matomo import routes as page_views
from postbox.handlers.matomo.jobs import TrackMatomoEvent, track_event
from postbox.handlers.matomo.standin import MatomoStandIn
from postbox.handlers.unconfigured import say_once
from postbox.http.routing import Route
from postbox.testing.servers import serve


@pytest.fixture
def matomo():
    return MatomoStandIn()


@pytest.fixture
async def start_matomo(start_service, matomo):
    async with serve(matomo.app) as url:
        yield lambda **settings: start_service(matomo={"url": url, **settings})


async def test_an_event_keeps_its_own_time_through_a_retry(start_matomo, matomo):
    service = await start_matomo()
    matomo.failures = [503]
    await track_event(service.box, service.settings, "import", "started", "a&b=c", 0)
    queued_at = time.time()
    await service.drain()
    assert matomo.hits == []

    await service.travel(600)
    await service.drain()
    (hit,) = matomo.hits
    assert (hit["e_c"], hit["e_a"], hit["e_n"], float(hit["e_v"]), hit["ca"]) == (
        "import",
        "started",
        "a&b=c",
        0,
        "1",
    )
    assert queued_at - 60 < int(hit["cdt"]) <= queued_at


@pytest.mark.parametrize(
    ("token", "state"), [("matomo-token", "succeeded"), ("wrong-token", "failed")]
)
async def test_a_hit_over_a_day_old_needs_the_token_and_a_refusal_is_no_success(
    start_matomo, matomo, token, state
):
    service = await start_matomo(token=token)
    happened_at = datetime.now(UTC) - timedelta(days=2)
    await service.box.dispatch(
        TrackMatomoEvent(category="link", action="approved", happened_at=happened_at)
    )
    await service.drain()

    job = await service.db.fetchrow("select * from postbox.jobs")
    assert (job["state"], job["attempts"]) == (state, 1)
    assert [int(hit["cdt"]) for hit in matomo.hits] == [int(happened_at.timestamp())] * (
        state == "succeeded"
    )
    assert token not in (job["error"] or "")


async def test_a_blank_event_or_a_time_without_a_zone_is_refused_at_once(start_matomo):
    service = await start_matomo()
    for fault, status in (
        ({}, 201),
        ({"action": " "}, 422),
        ({"happened_at": "2026-01-01T12:00:00"}, 422),
    ):
        job = {
            "name": "TrackMatomoEvent",
            "args": {"category": "link", "action": "approved", **fault},
        }
        assert (await service.client.post("/api/jobs", json=job)).status == status


async def test_only_dashboard_pages_count_as_views_and_never_with_their_query(
    start_matomo, matomo, monkeypatch
):
    async def page(call):
        return web.Response(text="A page", content_type="text/html")

    monkeypatch.setattr(
        page_views.routes, "table", [Route("GET", "/a-page", page, "read", page=True)]
    )
    service = await start_matomo()
    for path in ("/a-page?token=secret", "/api/jobs", "/login", "/healthz"):
        assert (await service.client.get(path, headers={"User-Agent": "Firefox"})).status == 200
    await service.client.get("/a-page", headers={"Sec-Fetch-Dest": "empty"})
    await service.drain()

    (hit,) = matomo.hits
    assert (hit["url"], hit["ua"]) == (f"{service.settings.http.base_url}/a-page", "Firefox")


async def test_without_matomo_nothing_is_queued_and_that_is_said_once(start_service, caplog):
    service = await start_service()
    say_once.cache_clear()
    with caplog.at_level(logging.INFO):
        for _ in range(2):
            await track_event(service.box, service.settings, "import", "started")
    assert await service.db.fetchval("select count(*) from postbox.jobs") == 0
    assert caplog.text.count("Matomo is not set up") == 1
