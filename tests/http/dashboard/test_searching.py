import asyncio
import socket

import pytest
from playwright.async_api import expect

from tests.http.api.support import PLAIN, Greet, hurry_searches


@pytest.fixture
def schemas():
    return "postbox", "access"


async def test_a_long_search_shows_how_far_it_is_and_goes_on_by_itself(
    start_service, sign_in, monkeypatch
):
    service = await start_service(**PLAIN)
    ids = await service.box.dispatch_many([Greet(who="needle"), *[Greet(who="hay")] * 20])
    operator = await sign_in(service)
    seen = asyncio.Event()
    hurry_searches(monkeypatch)

    async def hold(route):
        await seen.wait()
        await route.continue_()

    await operator.page.clock.install()
    await operator.page.clock.pause_at("2100-01-01")  # the page gives up after a while
    await operator.page.route("**/api/jobs?*cursor=*", hold)
    await operator.visit("/jobs?q=needle")
    await operator.sees(f"Still searching. So far back to job #{ids[-7]}", "Nothing found so far")
    seen.set()
    await operator.sees('who="needle"')
    await expect(operator.main).not_to_contain_text("back to job")


async def test_metrics_are_charted_for_one_host(start_service, sign_in):
    service = await start_service(**PLAIN)
    await service.box.dispatch(Greet(who="Ada"))
    await service.drain()
    operator = await sign_in(service)
    await operator.visit("/charts")
    await operator.follow(socket.gethostname())
    await operator.sees(f"For all jobs on {socket.gethostname()}", "Greet")
    await operator.visit("/charts?host=another")
    await operator.sees("No job has run")
