"""The extension in real browsers, between a real Postbox and the Instagram stand-in."""

import json
from datetime import UTC, datetime

import anyio
import pytest
from aiohttp import web
from msgspec import convert
from msgspec.structs import replace

from postbox.handlers.instagram.results import ScrapedProfile
from postbox.handlers.instagram.standin.collector import to_result
from postbox.handlers.instagram.standin.site import VIEWER, Account, Instagram, Post
from postbox.testing.servers import serve
from tests.handlers.instagram.browsers import BROWSERS, PATIENCE
from tests.handlers.instagram.support import get, items, queue_scrapes, start_import

MIRA = Account(
    id="9001",
    username="mira.backt",
    full_name="Mira",
    biography="Brot </script> 🍞",
    followers=1200,
    following=80,
    links=["https://shop.example"],
    posts=[
        Post(
            id="3100000000000000001",
            taken_at=datetime(2021, 5, 1, tzinfo=UTC),
            caption="Pinned",
            likes=None,
        ),
        Post(
            id="3100000000000000002",
            taken_at=datetime(2024, 5, 1, tzinfo=UTC),
            caption="Rye",
            likes=40,
            comments=4,
        ),
    ],
)
# Its handle begins like the path of one of Instagram's checks.
SHY = Account(id="9002", username="challenge.me", private=True, followers=5, posts=MIRA.posts)

# Each trouble's error code, and a part of its message.
TROUBLES = {
    "login_wall": ("login_required", "(/accounts/login)"),
    "login_view": ("login_required", "PolarisLoginRoot"),
    "suspended": ("login_required", "(/accounts/suspended)"),
    "risky_contact": ("login_required", "(/accounts/update_risky_contactpoint)"),
    "auth_platform": ("login_required", "(/auth_platform)"),
    "challenge": ("login_required", "(/challenge)"),
    "script_redirect": ("login_required", "(/accounts/login)"),
    "expired_session": ("login_required", "401"),
    "checkpoint": ("login_required", "checkpoint_required"),
    "throttled": ("throttled", "answered 429"),
    "throttled_replies": ("throttled", "request with 429"),
    "bad_request": ("throttled", "400"),
    "outage": ("throttled", "503"),
    "dropped": ("throttled", "could not be reached"),
    "restricted": ("error", "to this visitor"),
}
TABS = "async () => (await chrome.tabs.query({})).map(tab => [tab.id, tab.active])"


@pytest.fixture
def instagram():
    standin = Instagram()
    standin.add(MIRA)
    return standin


@pytest.fixture(params=BROWSERS)
async def browser(request, require_program, tmp_path, instagram):
    executable = require_program(request.param)
    async with serve(instagram.app) as url:
        site = url.replace("127.0.0.1", "localhost")
        browser = BROWSERS[request.param](executable, tmp_path, site)
        try:
            await browser.start()
            yield browser
        finally:
            await browser.stop()


class Relay:
    """Passes the extension's requests on to Postbox, and keeps each. It can lose receipts."""

    def __init__(self, client):
        self.requests = []
        self.loses_receipts = False
        self._client = client
        self.app = web.Application()
        self.app.router.add_route("*", "/{path:.*}", self._forward)

    async def _forward(self, request):
        body = await request.read()
        self.requests.append((request.method, request.path, dict(request.headers), body))
        reply = await self._client.request(
            request.method, request.path, headers=request.headers, data=body
        )
        if self.loses_receipts and request.method == "POST" and request.path.endswith("complete"):
            raise web.HTTPBadGateway
        return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

    def posted(self, action):
        return [
            json.loads(body)
            for method, path, _, body in self.requests
            if method == "POST" and path.endswith(action)
        ]


@pytest.fixture
async def relay(service):
    relay = Relay(await service.client_with(None))
    async with serve(relay.app) as relay.url:
        yield relay


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not condition():
            await anyio.sleep(0.01)


async def try_profile(browser, typed):
    """Uses the popup's form, and returns what it says would be sent."""
    await browser.evaluate("() => { document.querySelector('#trial').textContent = ''; }")
    await browser.fill("[name=handle]", typed)
    await browser.click("button")
    await browser.shows("this would be sent")
    return json.loads(await browser.text("#report"))


def parsed(result):
    return convert(result | {"scraped_at": None}, ScrapedProfile)


async def test_a_user_sets_it_up_pauses_it_and_sees_an_import_arrive(service, browser):
    import_id = await start_import(service, "mira.backt")
    await browser.shows("Not set up yet")
    await browser.click("#paused")
    await browser.shows("Paused")
    await browser.open("options.html")
    with anyio.fail_after(PATIENCE):
        while await browser.evaluate("() => document.forms[0].elements.pace.value") != "60":
            await anyio.sleep(0.01)
    await browser.fill("[name=server]", service.url + "/")
    await browser.fill("[name=token]", await service.token("collector"))
    await browser.click("button")
    await browser.shows("Saved")
    await browser.open("popup.html")
    await browser.shows("Paused")
    assert [entry["last_seen_at"] for entry in await items(service, "/api/collectors")] == [None]

    await browser.click("#paused")

    await browser.shows("Stored @mira.backt")
    assert (await get(service, f"/api/imports/{import_id}"))["done"] == 1
    assert [profile["followers"] for profile in await items(service, "/api/profiles")] == [1200]
    wait = "async () => (await chrome.storage.local.get()).nextAt - Date.now()"
    assert await browser.evaluate(wait) > 30_000


async def test_each_layout_gives_what_it_shows_and_nothing_of_the_user(
    service, browser, instagram, relay
):
    instagram.add(SHY)
    # On the stand-in's host, where a careless request would carry Instagram's cookie.
    server = relay.url.replace("127.0.0.1", "localhost")
    await browser.connect(server, await service.token("collector"))

    for rounds, layout in enumerate(("signed_in", "signed_out", "legacy"), start=1):
        instagram.layout = layout
        await queue_scrapes(service, MIRA.username, SHY.username, "nobody")
        await browser.shows(f"{2 * rounds} stored, {rounds} failed")

        sent = [body["result"] for body in relay.posted("complete")[-2:]]
        shown = [to_result(each, signed_in=layout != "signed_out") for each in (MIRA, SHY)]
        assert list(map(parsed, sent)) == list(map(parsed, shown)), layout

    assert [body["error_code"] for body in relay.posted("fail")] == ["not_found"] * 3
    assert not any("Cookie" in headers for _, _, headers, _ in relay.requests)
    assert VIEWER["username"] not in repr(relay.requests)


async def test_a_renamed_account_is_followed_by_its_id_even_if_its_handle_was_taken(
    service, browser, instagram
):
    await browser.connect(service.url, await service.token("collector"))
    await queue_scrapes(service, "mira.backt")
    await browser.shows("1 stored")

    async def rename(old, new, *others):
        instagram.accounts = {
            account.username: account for account in (replace(MIRA, username=new), *others)
        }
        await queue_scrapes(service, old)

    await rename("mira.backt", "mira.kocht")
    await browser.shows("2 stored")
    await rename("mira.kocht", "mira.brot", Account(id="666", username="mira.kocht"))
    await browser.shows("3 stored")

    [profile] = await items(service, "/api/profiles")
    assert (profile["external_id"], profile["handle"], profile["followers"]) == (
        "9001",
        "mira.brot",
        1200,
    )


async def test_trying_a_profile_shows_what_would_be_sent_and_names_each_refusal(browser, instagram):
    report = await try_profile(browser, " https://www.instagram.com/Mira.Backt/?hl=de ")
    assert parsed(report["result"]) == parsed(to_result(MIRA, signed_in=True))

    for trouble, (code, words) in TROUBLES.items():
        instagram.trouble = trouble
        report = await try_profile(browser, "@mira.backt")
        assert report.get("error_code") == code, (trouble, report)
        assert words in report["error_message"], trouble

    await browser.fill("[name=handle]", "../accounts/logout")
    await browser.click("button")
    await browser.shows("neither an Instagram handle")


async def test_an_unreadable_page_stores_nothing_and_a_check_rests_the_collector(
    service, browser, instagram
):
    instagram.layout = "unknown"
    await browser.connect(service.url, await service.token("collector"))
    await queue_scrapes(service, "mira.backt")
    await browser.shows("0 stored, 1 failed")
    [collector] = await items(service, "/api/collectors")
    assert collector["last_error"].startswith("unreadable: ")
    assert collector["rest_reason"] is None

    instagram.trouble = "suspended"
    [job_id] = await queue_scrapes(service, "jon")
    await browser.shows("0 stored, 2 failed")

    [collector] = await items(service, "/api/collectors")
    assert collector["rest_reason"] == "login_required"
    assert (await get(service, f"/api/jobs/{job_id}"))["attempts"] == 0
    assert await items(service, "/api/profiles") == []


async def test_its_tab_stays_in_the_background_and_the_users_tabs_are_left_alone(
    service, browser, instagram
):
    before = await browser.evaluate(TABS)
    instagram.stall = anyio.Event()
    await queue_scrapes(service, "mira.backt")
    await browser.connect(service.url, await service.token("collector"))
    await until(lambda: instagram.visits)

    [(_, is_active)] = [tab for tab in await browser.evaluate(TABS) if tab not in before]
    assert not is_active

    # The user opens the very profile that is being read.
    stall = instagram.stall
    instagram.stall = None
    # Another address, or the browser's cache would make this request wait for the stalled one.
    create = "async url => (await chrome.tabs.create({ url, active: false })).id"
    users_tab = await browser.evaluate(create, f"{browser.site}/mira.backt/?hl=de")
    has_loaded = "async id => (await chrome.tabs.get(id)).title === 'Stand-in'"
    with anyio.fail_after(PATIENCE):
        while not await browser.evaluate(has_loaded, users_tab):
            await anyio.sleep(0.05)
    stall.set()
    await browser.shows("1 stored")

    assert await browser.evaluate(TABS) == [*before, [users_tab, False]]
    is_recorded = """async tabId => {
        const func = () => Symbol.for("postbox.replies") in window;
        const injection = { target: { tabId }, world: "MAIN", func };
        return (await chrome.scripting.executeScript(injection))[0].result;
    }"""
    assert await browser.evaluate(is_recorded, users_tab) is False


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
async def test_the_tab_of_a_worker_that_the_browser_stopped_is_closed(service, browser, instagram):
    before = await browser.evaluate(TABS)
    instagram.stall = anyio.Event()
    await queue_scrapes(service, "mira.backt")
    await browser.connect(service.url, await service.token("collector"))
    await until(lambda: instagram.visits)
    with anyio.fail_after(PATIENCE):
        while not await browser.evaluate("() => chrome.storage.session.get('tabId')"):
            await anyio.sleep(0.01)

    await browser.stop_worker()
    instagram.stall.set()
    await browser.save(nextAt=1)  # instead of waiting for the alarm

    await browser.shows("1 stored")
    assert instagram.visits == ["mira.backt"] * 2
    assert await browser.evaluate(TABS) == before


async def test_restarts_in_mid_lease_lose_nothing_and_store_once(
    service, browser, instagram, relay
):
    instagram.stall = anyio.Event()
    relay.loses_receipts = True
    await queue_scrapes(service, "mira.backt")
    await browser.connect(relay.url, await service.token("collector"))
    await until(lambda: instagram.visits)

    await browser.stop()
    instagram.stall.set()
    await browser.start()
    await browser.shows("Server trouble")

    await browser.stop()
    relay.loses_receipts = False
    await browser.start()
    await browser.save(nextAt=0)  # instead of waiting for the next try
    await browser.shows("1 stored")

    assert instagram.visits == ["mira.backt"] * 2
    assert len({body["lease"] for body in relay.posted("extend") + relay.posted("complete")}) == 1
    assert [entry["successes"] for entry in await items(service, "/api/collectors")] == [1]
