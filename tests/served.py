"""The real service on loopback, for tests."""

from contextlib import AsyncExitStack

import aiohttp
import anyio

from postbox.access.tokens import create_token
from postbox.config import build_settings
from postbox.config.http import HttpSettings
from postbox.http.app import listen
from postbox.service.running import open_service

NOWHERE = "http://127.0.0.1:1"
# So that a test which forgets a stand-in still calls nothing outside.
LOOPBACK_ONLY = {
    "youtube": {"api_url": NOWHERE, "site_url": NOWHERE, "hub_url": NOWHERE},
    "gemini": {"api_url": NOWHERE},
}


class RunningService:
    def __init__(self, service, url, stack):
        self.service = service
        self.url = url
        self._stack = stack
        self.box = service.box
        self.db = service.db
        self.deps = service.deps
        self.settings = service.settings
        self.drain = service.box.drain
        self.travel = service.box.travel
        self.client = None

    async def token(self, scope):
        return (await create_token(self.db, scope))[1]

    async def client_with(self, scope):
        """A client with a new token of this scope, or for None with no token. It keeps cookies."""
        headers = {"Authorization": f"Bearer {await self.token(scope)}"} if scope else {}
        session = aiohttp.ClientSession(
            self.url, headers=headers, cookie_jar=aiohttp.CookieJar(unsafe=True)
        )
        return await self._stack.enter_async_context(session)


async def run_service(database_url, stop, *, jobs=(), work=False, task_status, **tables):
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(HttpSettings(port=0)))
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        for name, defaults in {
            **LOOPBACK_ONLY,
            "database": {"url": database_url},
            "http": {"port": port},
        }.items():
            given = tables.get(name, {})
            tables[name] = defaults | given if isinstance(given, dict) else given
        tables["http"]["public_url"] = tables["http"].get("public_url", "").replace("{url}", url)
        settings = build_settings({**tables, "jobs": [job for job in jobs if isinstance(job, str)]})

        classes = [job for job in jobs if not isinstance(job, str)]
        service = await stack.enter_async_context(
            open_service(settings, migrate=True, jobs=classes)
        )
        await service.box.record()
        await stack.enter_async_context(service.lifespan())
        await stack.enter_async_context(service.http(listener, service.web_application()))
        running = RunningService(service, url, stack)
        running.client = await running.client_with("admin")
        async with anyio.create_task_group() as tasks:
            if work:
                tasks.start_soon(service.work)
            task_status.started(running)
            await stop.wait()
            tasks.cancel_scope.cancel()
