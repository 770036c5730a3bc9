"""The entry point: one database, and the jobs that this process knows."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from postbox.database import Pool, Queries, migrate, to_json
from postbox.database.installations import schema_of, with_schema
from postbox.database.migrations import KnownMigrations
from postbox.masking import Masker
from postbox.queues.definition.checks import check_names
from postbox.queues.definition.registry import Registry
from postbox.queues.definition.results import AsyncHandler, BlockingHandler, typed_result
from postbox.queues.definition.spec import JobSpec
from postbox.queues.dispatch.dispatcher import Dispatcher
from postbox.queues.dispatch.drivers import store_on
from postbox.queues.dispatch.plans import Plan
from postbox.queues.dispatch.statements import Statement
from postbox.queues.dispatch.storing import Store
from postbox.queues.errors import Duration, to_seconds
from postbox.queues.events import Event, EventName, Events
from postbox.queues.flows import Work
from postbox.queues.job import Job, Middleware
from postbox.queues.limits.limiter import Limiter
from postbox.queues.options import (
    Balance,
    Group,
    Limit,
    QueueDefaults,
    Schedule,
    WorkArguments,
    WorkOptions,
)
from postbox.queues.running.carried import Carried
from postbox.queues.running.claim import Services
from postbox.queues.running.job_logs import JobLogs
from postbox.queues.running.outcomes import NEWER_WORKER
from postbox.queues.runtime import clock
from postbox.queues.runtime.background import Background, open_background
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool
from postbox.queues.runtime.gatherer import SharedCommits
from postbox.queues.runtime.handler_pool import create_handler_pool
from postbox.queues.runtime.listener import Listener
from postbox.queues.steps.messages import Message, check_sent
from postbox.queues.steps.store import StepStore

if TYPE_CHECKING:
    from postbox.queues.admin.flows import Flows
    from postbox.queues.admin.jobs import Jobs
    from postbox.queues.admin.limits import Limits
    from postbox.queues.admin.queues import Queues
    from postbox.queues.admin.schedules import Schedules
    from postbox.queues.children.children import Children
    from postbox.queues.remote.leases import Remote
    from postbox.queues.running.inline import InlineRunner
    from postbox.queues.threads.threads import Threads
    from postbox.queues.worker.shutdown import Ending, Stop
    from postbox.queues.worker.worker import Equipment, Worker

sql = Queries(__file__)
SQL_FOLDER = Path(__file__).with_name("sql")
CHANGES_AT_ONCE = 5  # by operators
Item = TypeVar("Item")
Result = TypeVar("Result")


class Postbox(Dispatcher):
    """Open one with `Postbox.connect`. What a producer does not need is imported on first use."""

    def __init__(
        self, url: str, listen_url: str, pool: Pool, registry: Registry, background: Background
    ) -> None:
        self.url = url
        self.schema = schema_of(url)
        self.registry = registry
        self.deps: Any = None
        self.deps_by_job: dict[type[Job], Any] = {}
        self.middleware: Sequence[Middleware] = ()
        self.mask = Masker([url, listen_url])
        """Takes secrets out of errors before they are stored or logged."""
        self.migrations = KnownMigrations({"postbox": SQL_FOLDER})
        self.sync = False
        self.listener = Listener(listen_url, background)
        self.events = Events(background)
        self._pool = pool
        self._background = background
        self._engine = EnginePool(url)
        self._db = EngineDatabase(self._engine, PATIENT, silence=600, waiting=CHANGES_AT_ONCE)
        self.logs = JobLogs(EngineDatabase(self._engine, PATIENT, silence=120))
        self._services = Services(
            box=self,
            pool=pool,
            engine=self._engine,
            store=Store(self._engine, background),
            steps=StepStore(self._engine, background),
            carried=Carried(self._engine, background),
            limiter=Limiter(self._engine, lambda: self.registry),
            logger_for=self.logs.logger_for,
        )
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
        schema: str | None = None,
    ) -> AsyncIterator[Postbox]:
        """Connections open when first needed. With `sync`, dispatching runs jobs inline.

        `schema` names one of several installations in the database.
        """
        if schema is not None:
            url = with_schema(url, schema)
        listen_url = with_schema(listen_url or url, schema_of(url))
        if not isinstance(jobs, Registry):
            jobs = Registry(jobs, limits=limits, queues=queues, schedules=schedules)
        pool = await create_handler_pool(url, pool_size)
        async with AsyncExitStack() as stack:
            stack.callback(pool.terminate)
            background = await stack.enter_async_context(open_background())
            box = cls(url, listen_url, pool, jobs, background)
            stack.push_async_callback(box._close)
            box.deps = deps
            box.middleware = middleware
            box.sync = sync
            yield box

    @property
    def box(self) -> Postbox:
        return self

    @property
    def db(self) -> Pool:
        """The pool that producers and handlers share. The engine has connections of its own."""
        return self._pool

    def deps_for(self, spec: JobSpec) -> Any:
        return self.deps_by_job.get(spec.owner, self.deps)

    async def migrate(self) -> list[str]:
        async with self.db.acquire() as connection:
            return await migrate(connection, "postbox", SQL_FOLDER)

    async def record(self) -> None:
        """Store this process's job settings, limits and schedules, as a starting worker does."""
        await self._services.limiter.record()
        specs = [spec.record | {"name": name} for name, spec in self.registry.by_any_name.items()]
        await self._db.execute(sql.record_specs, to_json(specs))
        if in_turns := [spec["name"] for spec in specs if "turn_ignores" in spec["route"]]:
            await self._db.execute(sql.line_up_earlier, in_turns)
        await self._db.execute(sql.offer_again, NEWER_WORKER)
        await self.schedules.record()

    def shared_commits(
        self, write: Callable[[Any, list[Item]], Awaitable[Sequence[Result]]]
    ) -> SharedCommits[Item, Result]:
        """Lets your own writes share commits: `await commits.submit(item)` gives its result.

        `write(connection, items)` runs in a transaction, and returns a result for each item.
        """

        async def checked(connection: Any, items: list[Item]) -> Sequence[Result]:
            results = await write(connection, items)
            if results is None or len(results) != len(items):
                raise TypeError("the write of shared_commits must return a result for each item")
            return results

        return SharedCommits(
            self._engine, self._background, lambda items, db: db.run(checked, items, atomic=True)
        )

    @overload
    async def dispatch_sync(self, work: AsyncHandler[Result]) -> Result: ...

    @overload
    async def dispatch_sync(self, work: BlockingHandler[Result]) -> Result: ...

    @overload
    async def dispatch_sync(self, work: Work) -> Any: ...

    async def dispatch_sync(self, work: Any) -> Any:
        """Run a job here and now, once, and return its result. A flow gives a list of results."""
        Plan().statement([work])  # refuses what a dispatch would
        results = await self._inline().run(work)
        return results[0] if isinstance(work, Job) else results

    @overload
    async def result(
        self, job_id: int, of: type[AsyncHandler[Result]], *, timeout: Duration | None = None
    ) -> Result: ...

    @overload
    async def result(
        self, job_id: int, of: type[BlockingHandler[Result]], *, timeout: Duration | None = None
    ) -> Result: ...

    @overload
    async def result(
        self, job_id: int, of: None = None, *, timeout: Duration | None = None
    ) -> Any: ...

    async def result(self, job_id: int, of: Any = None, *, timeout: Duration | None = None) -> Any:
        """Wait for a job's return value. Raises JobFailed, TimeoutError or UnknownId.

        It is plain JSON, or with the job's class as `of`, the type that its handler returns.
        """
        result = await self.jobs.result(job_id, timeout=timeout)
        return result if of is None else typed_result(of, result)

    async def send(
        self, job_id: int, topic: str, body: object = None, *, connection: Any = None
    ) -> None:
        """Send a message for a job's `ctx.receive`. On `connection`, it joins that transaction.

        Raises UnknownId, or JobEnded.
        """
        message = Message.checked(job_id, topic, body)
        if connection is None:
            check_sent(await self._services.steps.send(message))
        else:
            await message.send_on(connection, self.schema)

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
        """Run jobs until cancelled or `stop` is set, and return why the worker ended.

        Setting `stop` lets running jobs finish.
        """
        names = self.registry.queues if queues is None else check_names(queues, "A queue's name")
        return await self.run(
            [Group(names, concurrency, balance)], WorkOptions(**options), stop=stop
        )

    async def run(
        self, groups: Sequence[Group], options: WorkOptions, *, stop: Stop = None
    ) -> Ending:
        """`work`, with a pool of slots for each group of queues."""
        from postbox.queues.worker.worker import Worker

        if options.children:
            self.children.size = options.children
        await self.migrations.refuse_newer_schema(self._db)
        await clock.warn_if_moved(self._db)
        await self.record()
        worker = Worker(self._equipment(), groups, options)
        self._workers.add(worker)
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
        """Move the database's clock forward for every process, until `reset_clock`. For tests."""
        await clock.travel(self._db, to_seconds(duration, "duration"))
        self._services.limiter.reset_gates()

    async def reset_clock(self) -> None:
        """Undo `travel`. Times that were stored meanwhile stay as they are."""
        await clock.reset(self._db)
        self._services.limiter.reset_gates()

    @cached_property
    def jobs(self) -> Jobs:
        from postbox.queues.admin.jobs import Jobs

        return Jobs(self._db, self._pool, self.registry)

    @cached_property
    def flows(self) -> Flows:
        from postbox.queues.admin.flows import Flows

        return Flows(self._db, self._pool, self.jobs)

    @cached_property
    def queues(self) -> Queues:
        from postbox.queues.admin.queues import Queues

        return Queues(self._db, self._pool, self.registry)

    @cached_property
    def limits(self) -> Limits:
        from postbox.queues.admin.limits import Limits

        return Limits(self._db, self._services.limiter)

    @cached_property
    def schedules(self) -> Schedules:
        from postbox.queues.admin.schedules import Schedules

        return Schedules(self._engine, self._db, self.registry)

    @cached_property
    def remote(self) -> Remote:
        from postbox.queues.remote.leases import Remote

        return Remote(self._services, self.registry, self.listener, self._background)

    @cached_property
    def threads(self) -> Threads:
        from postbox.queues.threads.threads import Threads

        return Threads(self._background)

    @cached_property
    def children(self) -> Children:
        from postbox.queues.children.children import Children

        return Children()

    def _store(
        self, statement: Statement, work: list[Work], connection: Any
    ) -> Awaitable[list[int]]:
        if self.sync:
            return self._inline().run_all(work)
        if connection is None:
            return self._services.store.submit(statement)
        return store_on(connection, statement, self.schema)

    def _inline(self) -> InlineRunner:
        from postbox.queues.running.inline import InlineRunner

        return InlineRunner(self._services, self.registry, self.middleware)

    def _equipment(self) -> Equipment:
        from postbox.queues.worker.worker import Equipment

        lacks = {
            name: spec.cls.missing(self.deps_for(spec))
            for name, spec in self.registry.by_any_name.items()
        }
        return Equipment(
            services=self._services,
            background=self._background,
            registry=self.registry,
            listener=self.listener,
            events=self.events,
            children=self.children,
            migrations=self.migrations,
            missing={name: lack for name, lack in lacks.items() if lack},
            middleware=lambda: self.middleware,
            mask=self.mask,
            tick=self.schedules.tick,
            store_logs=self.logs.store,
        )

    async def _close(self) -> None:
        try:
            for worker in list(self._workers):
                await worker.close()
        finally:
            self._engine.close()
            if "threads" in vars(self):
                self.threads.close()
            if "children" in vars(self):
                await self.children.close()
