"""The extension in real Chromium, between a real Postbox and the Instagram stand-in."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import anyio
import pytest
from aiohttp import web
from msgspec.structs import replace
from playwright.async_api import async_playwright, expect

from postbox.standins.instagram import SESSION_COOKIE, VIEWER, Account, Instagram, Post
from postbox.standins.server import serve
from tests.instagram.support import get, items, queue_scrapes, start_import

EXTENSION = Path(__file__).parents[2] / "extension"
OFFLINE = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 20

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


class Browser:
    """Chromium with a copy of the extension whose only permitted site is the stand-in."""

    def __init__(self, playwright, executable, folder, site):
        self._playwright, self._executable, self._folder = playwright, executable, folder
        self._extension = shutil.copytree(EXTENSION, folder / "extension")
        manifest = json.loads((EXTENSION / "manifest.json").read_text())
        (self._extension / "manifest.json").write_text(
            json.dumps(manifest | {"host_permissions": [f"{site}/*"]})
        )

    async def start(self):
        self.context = await self._playwright.chromium.launch_persistent_context(
            self._folder / "profile",
            executable_path=self._executable,
            chromium_sandbox=os.geteuid() != 0,
            args=[
                *OFFLINE,
                f"--disable-extensions-except={self._extension}",
                f"--load-extension={self._extension}",
            ],
        )
        worker = (
            self.context.service_workers or [await self.context.wait_for_event("serviceworker")]
        )[0]
        self._base = worker.url.removesuffix("background.js")
        self.popup = await self.open("popup.html")

    async def stop(self):
        await self.context.close()

    async def open(self, name):
        page = await self.context.new_page()
        await page.goto(self._base + name)
        return page

    async def connect(self, server, token):
        """Skips the form, whose shortest pace is ten seconds."""
        await self.save(server=server, token=token, pace=0, nextAt=0)

    async def save(self, **state):
        await self.popup.evaluate("state => chrome.storage.local.set(state)", state)

    async def shows(self, text):
        await expect(self.popup.locator("body")).to_contain_text(text, timeout=PATIENCE * 1000)


@pytest.fixture
def instagram():
    standin = Instagram()
    standin.add(MIRA)
    return standin


@pytest.fixture
async def browser(require_program, tmp_path, instagram, service):
    executable = require_program("chromium")
    async with serve(instagram.app) as site, async_playwright() as playwright:
        browser = Browser(playwright, executable, tmp_path, site)
        await browser.start()
        yield browser
        await browser.stop()


class Relay:
    """Passes the extension's requests on to Postbox, keeping each, and can lose the replies to completions."""

    def __init__(self, client):
        self.requests, self.loses_receipts, self._client = [], False, client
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


async def test_a_user_sets_it_up_pauses_it_and_sees_an_import_arrive(service, browser, instagram):
    import_id = await start_import(service, "mira.backt")
    await browser.shows("Not set up yet")
    await browser.popup.get_by_label("Pause").check()
    options = await browser.open("options.html")
    await expect(options.get_by_label("Seconds between profiles")).to_have_value("60")
    await options.get_by_label("Server").fill(service.url + "/")
    await options.get_by_label("Token").fill(await service.token("collector"))
    await options.get_by_role("button").click()
    await expect(options.locator("output")).to_have_text("Saved")
    await browser.shows("Paused")
    assert [entry["last_seen_at"] for entry in await items(service, "/api/collectors")] == [None]

    await browser.popup.get_by_label("Pause").uncheck()

    await browser.shows("Stored @mira.backt")
    assert (await get(service, f"/api/imports/{import_id}"))["done"] == 1
    assert [profile["followers"] for profile in await items(service, "/api/profiles")] == [1200]
    assert (
        await browser.popup.evaluate(
            "async () => (await chrome.storage.local.get()).nextAt - Date.now()"
        )
        > 30_000
    )


async def test_both_shapes_give_the_protocols_fields_and_nothing_of_the_user(
    service, browser, instagram, relay
):
    instagram.add(Account(id="9002", username="shy", private=True, followers=5, posts=MIRA.posts))
    await browser.connect(relay.url, await service.token("collector"))
    for rounds, embeds_data in enumerate((True, False), start=1):
        instagram.embeds_data = embeds_data
        await queue_scrapes(service, "mira.backt", "shy", "nobody")
        await browser.shows(f"{2 * rounds} stored, {rounds} failed")

    results = [body["result"] | {"scraped_at": None} for body in relay.posted("complete")]
    assert results[:2] == results[2:]
    assert results[0] == {
        "id": "9001",
        "username": "mira.backt",
        "full_name": "Mira",
        "biography": MIRA.biography,
        "follower_count": 1200,
        "following_count": 80,
        "media_count": 2,
        "is_private": False,
        "links": MIRA.links,
        "posts": results[0]["posts"],
        "scraped_at": None,
    }
    fields = ("id", "code", "taken_at", "caption", "like_count", "comment_count")
    posts = [
        (
            "3100000000000000001",
            "Fake3100000000000000001",
            "2021-05-01T00:00:00.000Z",
            "Pinned",
            None,
            0,
        ),
        (
            "3100000000000000002",
            "Fake3100000000000000002",
            "2024-05-01T00:00:00.000Z",
            "Rye",
            40,
            4,
        ),
    ]
    assert results[0]["posts"] == [dict(zip(fields, post, strict=True)) for post in posts]
    assert (results[1]["is_private"], results[1]["posts"]) == (True, [])
    assert [body["error_code"] for body in relay.posted("fail")] == ["not_found", "not_found"]
    # The stand-in shares the server's host, so a careless request would carry its cookie.
    assert [cookie["name"] for cookie in await browser.context.cookies()] == [SESSION_COOKIE]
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


async def test_instagrams_refusals_rest_the_collector_and_never_blame_the_profile(
    service, browser, instagram
):
    codes = {
        "login_wall": "login_required",
        "throttled": "throttled",
        "logged_out": "login_required",
        "checkpoint": "login_required",
    }
    [job_id] = await queue_scrapes(service, "mira.backt")
    for failures, (trouble, code) in enumerate(codes.items(), start=1):
        instagram.trouble = trouble
        await browser.connect(service.url, await service.token("collector"))
        await browser.shows(f"0 stored, {failures} failed")
        assert (await items(service, "/api/collectors"))[-1]["rest_reason"] == code
        assert (await get(service, f"/api/jobs/{job_id}"))["attempts"] == 0

    instagram.trouble = None
    await browser.connect(service.url, await service.token("collector"))
    await browser.shows("1 stored")


async def test_restarts_in_mid_lease_lose_nothing_and_store_once(
    service, browser, instagram, relay
):
    instagram.stall, relay.loses_receipts = anyio.Event(), True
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
