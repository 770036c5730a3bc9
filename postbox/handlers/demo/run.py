"""Starts the stand-ins and the service, gives the tour, and keeps some life in it afterwards."""

import random
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import anyio

from postbox.access.tokens import create_token
from postbox.config import build_settings
from postbox.handlers.demo import history, shop
from postbox.handlers.demo.outside import Outside, open_outside
from postbox.handlers.demo.tour import Tour
from postbox.handlers.instagram.standin.collector import ScriptedCollector
from postbox.http.app import listen
from postbox.service.running import Service, open_service

SECONDS_BETWEEN_VIDEOS = 20


async def run_demo(port: int, stop: anyio.Event, say: Callable[[str], None], *, stay: bool) -> None:
    """Settings that ignore config.toml and the environment, and so reach nothing real."""
    async with open_outside() as outside:
        settings = build_settings({**outside.settings, "http": {"port": port}})
        with (
            listen(settings.http) as listener,
            TemporaryDirectory(prefix="postbox-demo-") as folder,
        ):
            settings.http.port = listener.getsockname()[1]
            settings.http.public_url = settings.http.base_url
            async with open_service(
                settings, migrate=True, jobs=shop.JOBS, folder=Path(folder)
            ) as service:
                say("Seeding 60 days of history")
                profile_ids = await history.seed(service.db, outside, datetime.now(UTC))
                ready = anyio.Event()
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(partial(service.serve, listener, stop, ready=ready.set))
                    await ready.wait()
                    async with anyio.create_task_group() as visitors:
                        visitors.start_soon(_visit, service, outside, profile_ids, say, stay, stop)
                        await stop.wait()
                        visitors.cancel_scope.cancel()


async def _visit(
    service: Service,
    outside: Outside,
    profile_ids: dict[str, int],
    say: Callable[[str], None],
    stay: bool,
    stop: anyio.Event,
) -> None:
    url = service.settings.http.base_url
    _, admin_token = await create_token(service.db, "admin", "demo")
    say(f"\nDashboard: {url}\nAdmin token: {admin_token}\n")
    async with (
        aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {admin_token}"}) as admin,
        anyio.create_task_group() as tasks,
    ):
        for name, signed_in in {"signed in": True, "signed out": False}.items():
            _, token = await create_token(service.db, "collector", f"demo, {name}")
            collector = ScriptedCollector(
                service.deps.session, url, token, outside.accounts, signed_in=signed_in
            )
            tasks.start_soon(collector.run)
        await Tour(service, outside, admin, profile_ids, datetime.now(UTC)).run(say)
        if stay:
            say(f"A new video arrives every {SECONDS_BETWEEN_VIDEOS} s. Press Ctrl-C to stop.")
            await _keep_publishing(outside)
        stop.set()


async def _keep_publishing(outside: Outside) -> None:
    while True:
        await anyio.sleep(SECONDS_BETWEEN_VIDEOS)
        channel = random.choice(list(outside.youtube.channels.values()))
        await outside.youtube.publish(channel, f"Episode {len(channel.uploads) + 1}")
