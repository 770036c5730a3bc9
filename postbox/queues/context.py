"""What a handler is given."""

from __future__ import annotations

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import anyio.from_thread
import asyncpg
import msgspec

from postbox.database import Connection, Database, Queries
from postbox.queues.dispatching import Dispatcher
from postbox.queues.errors import DispatchError, Duration, LeaseLost
from postbox.queues.flows import Work
from postbox.queues.job import Job
from postbox.queues.job_database import JobDatabase
from postbox.queues.kinds import Policy
from postbox.queues.plans import Plan

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

sql = Queries(__file__)
NO_BOUND = 1e9
Params = ParamSpec("Params")
Result = TypeVar("Result")


@dataclass(slots=True)
class Claim:
    """What the jobs of one claim have in common. A job that runs inline has no process."""

    box: Postbox
    queue: str
    policy: Policy
    process: int | None = None
    started_at: datetime | None = None
    failures: dict[int, int] = field(default_factory=dict)
    asked_at: float = 0  # on this process's clock, no later than any charge that the claim made
    in_flows: bool = False
    lane: Any = None  # the worker's own
    earlier_results: list[Any] = field(default_factory=list)  # of a flow that runs inline


class Context(Dispatcher, msgspec.Struct, eq=False):
    id: int
    job: Job
    claim: Claim
    members: list[Context] | None = None  # of a chunk, which has its first member's id
    deadline: float = math.inf
    excused: float = 0  # seconds spent waiting on limits and for connections
    waits: int = 0  # under way
    waiting_since: float = 0
    interrupted: str | None = None
    """Why the job should stop, for a blocking handler to check: timeout, cancel or put_back."""
    completed: bool = False
    database: JobDatabase | None = None

    def __repr__(self) -> str:
        return f"<Context of {self.job.__kind__.name} {self.id}>"

    @property
    def box(self) -> Postbox:
        return self.claim.box

    @property
    def deps(self) -> Any:
        return self.claim.box.deps_for(self.job.__kind__)

    @property
    def queue(self) -> str:
        return self.claim.queue

    @property
    def attempt(self) -> int:
        """1 plus its failures so far."""
        return self.claim.failures.get(self.id, 0) + 1

    @property
    def is_last_try(self) -> bool:
        """Whether a failure now would use up its tries, or those of any job in its chunk."""
        return any(
            0 < self.claim.policy.tries <= member.attempt for member in self.members or (self,)
        )

    @property
    def ids(self) -> list[int]:
        return [member.id for member in self.members or (self,)]

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        return self.claim.box.logs.logger_for(self)

    @property
    def db(self) -> Database:
        """The pool, or the open `transaction()`."""
        return self._database()

    @asynccontextmanager
    async def transaction(self, *, complete: bool = False) -> AsyncIterator[Connection]:
        """Commits only if the claim still stands. With `complete`, the job's success commits in it too."""
        database, claim = self._database(), self.claim
        outermost = not database.in_transaction
        if complete and not outermost:
            raise RuntimeError("complete=True belongs on the outermost ctx.transaction()")
        async with database.transaction() as connection:
            yield connection
            if outermost and claim.process is not None:
                if await connection.fetchval(
                    sql.fence, self.ids, claim.process, claim.started_at
                ) < len(self.ids):
                    raise LeaseLost(
                        f"job {self.id} has already completed, or is no longer claimed by this process"
                    )
                if complete:
                    await connection.execute(sql.complete, claim.process, self.ids)
        self.completed |= complete

    async def now(self) -> datetime:
        """The database's time, which tests can move."""
        return await self.db.fetchval("select postbox.now()")  # type: ignore[no-any-return]

    async def progress(self, done: int, total: int) -> None:
        if self.claim.process is not None:
            await self.box.links.charges.fetch(
                sql.progress, self.ids, self.claim.process, done, total
            )

    def restart_timeout(self) -> None:
        """Gives the job its whole timeout again, for a handler whose steps each deserve one."""
        if self.claim.lane:
            self.deadline = max(self.deadline, monotonic() + self.claim.lane.timeout)

    async def spend(self, limit: str, units: int = 1, *, share: str | None = None) -> None:
        """Wait for the limit's rate, and charge it. Raises Held if its budget is spent or it is held."""
        with self._excusing(NO_BOUND):
            await self.box.limits.spend(limit, units, share=share, job=self.id)

    async def available(self, limit: str, *, share: str | None = None, within: Duration = 0) -> int:
        return await self.box.limits.available(limit, share=share, within=within)

    async def flow_id(self) -> int | None:
        """The chain or batch of which this job is a member or a callback."""
        return await self.db.fetchval(sql.flow, self.id)  # type: ignore[no-any-return]

    async def results(self) -> list[Any]:
        """What the earlier steps of its chain returned, in order. A callback gets those of its flow's members."""
        if self.claim.process is None:
            return list(self.claim.earlier_results)
        return [
            row[0] and msgspec.json.decode(row[0])
            for row in await self.db.fetch(sql.results, self.id)
        ]

    async def add(self, *work: Work) -> list[int]:
        """Add members to the nearest batch around this job, or else to the end of its chain."""
        if self.claim.process is None:
            return await self.dispatch_many(work)
        if not work:
            return []
        async with self.transaction() as connection:
            (place,) = await _refusing(connection.fetch(sql.add_members, self.id, len(work)))
            first_step = place["first_step"] if place["kind"] == "chain" else None
            statement = Plan().statement(list(work), parent=place["flow"], first_step=first_step)
            ids = await connection.fetchval(statement.query, *statement.params)
            await connection.execute(sql.halt_added, place["flow"])
        return statement.in_order(ids)

    def wait(
        self,
        call: Callable[Params, Coroutine[Any, Any, Result]],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result:
        """From a plain `def handle`, make one of the calls above: `ctx.wait(ctx.progress, 3, 10)`."""
        return anyio.from_thread.run(partial(call, *args, **kwargs))

    @contextmanager
    def _excusing(self, at_most: float) -> Iterator[None]:
        """Stops the job's clock. Waits that overlap count once."""
        if not self.waits:
            self.waiting_since = monotonic()
        self.waits += 1
        self.deadline += at_most
        try:
            yield
        finally:
            self.waits -= 1
            waited = 0 if self.waits else monotonic() - self.waiting_since
            self.excused += waited
            self.deadline += waited - at_most
            if self.claim.lane:
                self.claim.lane.watch(self.deadline)

    def _database(self) -> JobDatabase:
        self.database = self.database or JobDatabase(self.claim.box.db, self._excusing)
        return self.database


async def charge_again_if_late(
    job: object, ctx: Context, proceed: Callable[[], Awaitable[object]]
) -> object:
    """Middleware: after a stalled network or a frozen process, a call could miss the window in which it was charged."""
    for name in ctx.job.__kind__.limits:
        if monotonic() - ctx.claim.asked_at > ctx.box.limits.gates[name].margin:
            with ctx._excusing(NO_BOUND):
                await ctx.box.limits.spend(name, job=ctx.id, rate_only=True)
    return await proceed()


async def _refusing(statement: Awaitable[Result]) -> Result:
    try:
        return await statement
    except (asyncpg.InvalidParameterValueError, asyncpg.ProgramLimitExceededError) as error:
        raise DispatchError(str(error)) from None
