"""The one place that wires settings, database, engine, apps and HTTP together."""

from __future__ import annotations

import inspect
import logging
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
import anyio.to_thread

from postbox.config import ConfigError, Settings
from postbox.config.masking import masker_for
from postbox.config.modules import resolve
from postbox.database import Database, DatabaseSetupError, Queries
from postbox.database.migrations import KnownMigrations
from postbox.database.private import PrivateServer
from postbox.outbound.deps import Deps
from postbox.queues.box import Postbox
from postbox.queues.job import Job
from postbox.queues.options import Group, WorkOptions
from postbox.service.inventory import Inventory, take_inventory
from postbox.service.storage import PRIVATE_FOLDER, Storage, open_storage, schemas_in_use

if TYPE_CHECKING:
    from aiohttp import web

    from postbox.queues.worker.shutdown import Ending

log = logging.getLogger(__name__)
LINGER = 0.25

sql = Queries(__file__)


@dataclass
class Service:
    settings: Settings
    inventory: Inventory
    storage: Storage
    box: Postbox
    deps: Deps

    @property
    def db(self) -> Database:
        return self.box.db

    async def now(self) -> datetime:
        """The database's time, which tests can move."""
        now: datetime = await self.db.fetchval(sql.now)
        return now

    async def serve(
        self, listener: socket.socket, stop: anyio.Event, *, ready: Callable[[], None]
    ) -> None:
        """Run HTTP, every queue and the scheduler, until `stop` is set and the grace is over."""
        application = self.web_application()
        # Requests need the limits, and may come before the worker has started.
        await self.box.record()
        async with self.lifespan(), anyio.create_task_group() as tasks:

            async def answer() -> None:
                async with self.http(listener, application, linger=LINGER):
                    ready()
                    await stop.wait()

            tasks.start_soon(answer)
            await self.work(stop)
            stop.set()  # the worker also ends when an operator asks it to

    async def work(
        self,
        stop: anyio.Event | None = None,
        groups: Sequence[Group] | None = None,
        options: WorkOptions | None = None,
    ) -> Ending:
        """Run jobs, by default on every queue, and say why that ended."""
        groups = groups or self.inventory.groups(self.box.registry.queues)
        async with anyio.create_task_group() as tasks:
            if self.storage.server:
                tasks.start_soon(_keep_running, self.storage.server)
            ending = await self.box.run(groups, options or self.inventory.work_options(), stop=stop)
            tasks.cancel_scope.cancel()
        return ending

    def web_application(self) -> web.Application:
        from postbox.http.app import create_app  # slow to import, and only `serve` needs it

        return create_app(self.box, self.deps)

    @asynccontextmanager
    async def http(
        self, listener: socket.socket, application: web.Application, *, linger: float = 0
    ) -> AsyncIterator[None]:
        """Answer requests, and send alerts."""
        from postbox.http.app import serving
        from postbox.monitoring.alerts import keep_sending_alerts

        async with (
            serving(application, listener, linger=linger),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(keep_sending_alerts, self.box, self.deps)
            yield
            tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Enter the lifespans of the apps and of the job modules, before any job runs."""
        async with AsyncExitStack() as stack:
            for app in self.settings.installed:
                if app.lifespan:
                    lifespan = resolve(app.lifespan, "lifespan")
                    self.deps.state[app.name] = await _enter(lifespan, app, self.box, stack)
            if self.inventory.lifespan:
                own = await _enter(self.inventory.lifespan, "the job module", self.box, stack)
                self.box.deps_by_job = dict.fromkeys(self.inventory.own, own)
            yield


@asynccontextmanager
async def open_service(
    settings: Settings,
    *,
    migrate: bool = False,
    jobs: Iterable[type[Job]] = (),
    folder: Path = PRIVATE_FOLDER,
) -> AsyncIterator[Service]:
    """With `migrate`, the database is created or brought up to date.

    `folder` is for a private one.
    """
    inventory = take_inventory(settings, jobs)
    registry = inventory.registry()  # first, so that a mistake shows before a database is made
    listen_url = settings.database.listen_url or None
    pool_size = settings.database.pool_size
    async with (
        open_storage(settings, migrate=migrate, folder=folder) as storage,
        aclosing(Deps(settings)) as deps,
        Postbox.connect(
            storage.url, jobs=registry, deps=deps, listen_url=listen_url, pool_size=pool_size
        ) as box,
    ):
        box.mask = masker_for(settings)
        box.migrations = KnownMigrations(schemas_in_use(settings))
        yield Service(settings, inventory, storage, box, deps)


async def _enter(
    lifespan: Callable[..., Any], owner: object, box: Postbox, stack: AsyncExitStack
) -> object:
    arguments = [box] if inspect.signature(lifespan).parameters else []
    if inspect.isasyncgenfunction(lifespan):
        lifespan = asynccontextmanager(lifespan)
    try:
        manager = lifespan(*arguments)
        if hasattr(manager, "__aenter__"):
            return await stack.enter_async_context(manager)
        return stack.enter_context(manager)
    except Exception as error:
        raise ConfigError(f"The lifespan() of {owner} failed: {error!r}") from error


async def _keep_running(server: PrivateServer) -> None:
    """Nobody else would start the private server again after a crash."""
    while True:
        await anyio.sleep(1)
        try:
            if server.has_died():
                log.warning("The private database has stopped, so it is started again")
                await anyio.to_thread.run_sync(server.start)
        except (DatabaseSetupError, OSError) as error:
            log.error("%s", error)
            await anyio.sleep(5)
