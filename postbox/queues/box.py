"""The entry point: one database, and the jobs that this process knows."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from postbox.database import Pool, Queries, create_pool, migrate, to_json
from postbox.database.disposable import require_disposable
from postbox.database.migrations import KnownMigrations
from postbox.masking import Masker
from postbox.queues.checks import check_names
from postbox.queues.dispatching import Dispatcher
from postbox.queues.errors import Duration, to_seconds
from postbox.queues.events import Event, EventName, Events
from postbox.queues.flows import Work
from postbox.queues.job import Job, Middleware
from postbox.queues.job_logs import JobLogs
from postbox.queues.kinds import Kind
from postbox.queues.link import BROKEN, Links, away, despite_contention
from postbox.queues.listener import Listener
from postbox.queues.options import (
    Balance,
    Group,
    Limit,
    QueueDefaults,
    Schedule,
    WorkArguments,
    WorkOptions,
)
from postbox.queues.plans import Plan, Statement
from postbox.queues.registry import Registry

if TYPE_CHECKING:
    from postbox.queues.admin.flows import Flows
    from postbox.queues.admin.jobs import Jobs
    from postbox.queues.admin.limits import Limits
    from postbox.queues.admin.queues import Queues
    from postbox.queues.admin.schedules import Schedules
    from postbox.queues.remote import Remote
    from postbox.queues.worker.children import Children
    from postbox.queues.worker.shutdown import Ending, Stop
    from postbox.queues.worker.threads import Threads
    from postbox.queues.worker.worker import Worker

sql = Queries(__file__)


class Postbox(Dispatcher):
    """Open one with `Postbox.connect`. Parts that a producer does not need are imported on first use."""

    def __init__(
        self, url: str, pool: Pool, registry: Registry, *, listen_url: str | None = None
    ) -> None:
        self.url = url
        self.registry = registry
        self.links = Links(url)
        self.listener = Listener(listen_url or url)
        self.events = Events()
        self.logs = JobLogs(self)
        self.deps: Any = None
        self.deps_by_job: dict[type[Job], Any] = {}
        self.middleware: Sequence[Middleware] = ()
        self.mask = Masker([url, listen_url or url])
        """Takes secrets out of errors before they are stored or logged."""
        self.migrations = KnownMigrations({"postbox": Path(__file__).parent})
        self.sync = False
        self._pool = pool
        self._workers: set[Worker] = set()

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        url: str,
        *,
        jobs: Iterable[type[Job]] | Registry = (),
        limits: Mapping[str, Limit] | None = None,
        queues: Mapping[str, QueueDefaults] | None = None,
        schedules: Mapping[str, Schedule] | None = None,
        deps: Any = None,
        middleware: Sequence[Middleware] = (),
        sync: bool = False,
        listen_url: str | None = None,
        pool_size: int = 10,
    ) -> AsyncIterator[Postbox]:
        """Connections open when first needed. With `sync`, dispatching runs jobs inline, for development."""
        registry = (
            jobs
            if isinstance(jobs, Registry)
            else Registry(jobs, limits=limits, queues=queues, schedules=schedules)
        )
        box = cls(url, await create_pool(url, size=pool_size), registry, listen_url=listen_url)
        box.deps, box.middleware, box.sync = deps, middleware, sync
        try:
            yield box
        finally:
            for worker in list(box._workers):
                await worker.close()
            box.listener.close()
            box.links.drop()
            box.db.terminate()
            if "threads" in vars(box):
                box.threads.close()
            if "children" in vars(box):
                await box.children.close()

    @property
    def box(self) -> Postbox:
        return self

    @property
    def db(self) -> Pool:
        """The pool that producers and handlers share. The engine has connections of its own."""
        return self._pool

    def deps_for(self, kind: Kind) -> Any:
        return self.deps_by_job.get(kind.owner, self.deps)

    async def migrate(self) -> list[str]:
        async with self.db.acquire() as connection:
            return await migrate(connection, "postbox", Path(__file__).parent)

    async def record(self) -> None:
        """Store this process's job settings, limits and schedules. A worker does so when it starts."""
        await self.limits.record()
        kinds = [kind.record | {"name": name} for name, kind in self.registry.by_any_name.items()]
        await self.db.execute(sql.record_kinds, to_json(kinds))
        await self.schedules.record()

    async def _store(self, statement: Statement) -> list[int]:
        """The pool's bookkeeping is a sixth of a brief dispatch, so one caller at a time goes around it."""
        if statement.brief and self.links.dispatches.idle and not self.db.is_closing():
            return await self.links.dispatches.fetchval(statement.query, *statement.params)  # type: ignore[no-any-return]
        try:
            return await despite_contention(statement.run_on, self.db)
        except BROKEN as error:
            raise away(error) from error

    async def dispatch_sync(self, work: Work) -> Any:
        """Run a job here and now, once, and return its result. A flow gives the list of its jobs' results."""
        from postbox.queues.inline import run_inline

        Plan().statement([work])  # refuses what a dispatch would
        results = await run_inline(self, work, [])
        return results[0] if isinstance(work, Job) else results

    async def result(self, job_id: int, *, timeout: Duration | None = None) -> Any:
        """Wait for a job's return value. Raises JobFailed, TimeoutError or UnknownId."""
        return await self.jobs.result(job_id, timeout=timeout)

    def on(self, event: EventName, listener: Callable[[Event], Any]) -> None:
        self.events.on(event, listener)

    async def work(
        self,
        queues: Sequence[str] | None = None,
        concurrency: int = 100,
        *,
        balance: Balance = "shared",
        stop: Stop = None,
        **options: Unpack[WorkArguments],
    ) -> Ending:
        """Run jobs until cancelled, or until `stop` is set, which lets running jobs finish. Returns why it ended."""
        names = self.registry.queues if queues is None else check_names(queues, "A queue's name")
        return await self.run(
            [Group(names, concurrency, balance)], WorkOptions(**options), stop=stop
        )

    async def run(
        self, groups: Sequence[Group], options: WorkOptions, *, stop: Stop = None
    ) -> Ending:
        """`work`, with a pool of slots for each group of queues."""
        from postbox.queues.worker.worker import Worker

        self._workers.add(worker := Worker(self, groups, options))
        try:
            return await worker.run(stop)
        finally:
            self._workers.remove(worker)

    async def drain(
        self, queues: Sequence[str] | None = None, concurrency: int = 20, *, schedules: bool = False
    ) -> None:
        """Run jobs until none is due. A chunk does not wait to fill."""
        names = queues or [*self.registry.queues, *await self.queues.in_use()]
        await self.work(names, concurrency, until_empty=True, schedules=schedules)

    async def travel(self, duration: Duration) -> None:
        """Move the database's clock forward for every process. Only a test's database allows it."""
        await require_disposable(self.db)
        await self.db.execute(await self.db.fetchval(sql.travel, to_seconds(duration, "duration")))
        for gate in self.limits.gates.values():
            gate.reset()

    @cached_property
    def jobs(self) -> Jobs:
        from postbox.queues.admin.jobs import Jobs

        return Jobs(self)

    @cached_property
    def flows(self) -> Flows:
        from postbox.queues.admin.flows import Flows

        return Flows(self)

    @cached_property
    def queues(self) -> Queues:
        from postbox.queues.admin.queues import Queues

        return Queues(self)

    @cached_property
    def limits(self) -> Limits:
        from postbox.queues.admin.limits import Limits

        return Limits(self)

    @cached_property
    def schedules(self) -> Schedules:
        from postbox.queues.admin.schedules import Schedules

        return Schedules(self)

    @cached_property
    def remote(self) -> Remote:
        from postbox.queues.remote import Remote

        return Remote(self)

    @cached_property
    def threads(self) -> Threads:
        from postbox.queues.worker.threads import Threads

        return Threads()

    @cached_property
    def children(self) -> Children:
        from postbox.queues.worker.children import Children

        return Children()
