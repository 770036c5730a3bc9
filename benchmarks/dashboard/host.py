"""A process that serves HTTP and works the benchmark's own queues.

It runs no built-in job and no schedule.
"""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import anyio
import uvloop

from postbox import Context, Job, Postbox
from postbox.access.tokens import create_token
from postbox.config import build_settings
from postbox.http.app import listen
from postbox.service.running import Service, open_service

NOWHERE = "http://127.0.0.1:1"


class Ping(Job):
    number: int

    queue = "drain"

    async def handle(self, ctx: Context) -> None:
        pass


@dataclass
class Host:
    box: Postbox
    browser: aiohttp.ClientSession

    async def get(self, path: str, **parameters: str) -> Any:
        async with self.browser.get(path, params=parameters) as response:
            return await (
                response.json() if response.content_type == "application/json" else response.read()
            )

    async def get_all(self, paths: list[str]) -> None:
        await asyncio.gather(*map(self.get, paths))


def service_on(url: str) -> AbstractAsyncContextManager[Service]:
    outside = {
        "youtube": dict.fromkeys(("api_url", "site_url", "hub_url"), NOWHERE),
        "gemini": {"api_url": NOWHERE},
    }
    settings = build_settings({"database": {"url": url}, "http": {"port": 0}, **outside})
    return open_service(settings, migrate=True, jobs=[Ping])


@asynccontextmanager
async def running_host(url: str) -> AsyncIterator[Host]:
    """Its client is signed in with a cookie, as a browser is."""
    async with await anyio.open_process(
        [sys.executable, "-m", __name__, url], stdin=subprocess.DEVNULL, stderr=None
    ) as process:
        try:
            assert process.stdout
            address = f"http://127.0.0.1:{int(await process.stdout.receive())}"
            async with (
                Postbox.connect(url, jobs=[Ping]) as box,
                aiohttp.ClientSession(
                    address, cookie_jar=aiohttp.CookieJar(unsafe=True), raise_for_status=True
                ) as browser,
            ):
                await browser.post(
                    "/login", data={"token": (await create_token(box.db, "admin"))[1]}
                )
                host = Host(box, browser)
                browser.headers["X-CSRF-Token"] = (await host.get("/api/session"))["csrf_token"]
                yield host
        finally:
            process.terminate()


async def serve(url: str) -> None:
    async with service_on(url) as service:
        listener = listen(service.settings.http)
        async with service.http(listener):
            print(listener.getsockname()[1], flush=True)
            await service.box.work(["drain", "probe"], schedules=False, history=365 * 86_400)


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
