"""What a handler is given."""

from __future__ import annotations

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from datetime import datetime
from functools import partial
from time import monotonic
from typing import Any, ParamSpec, TypeVar, Unpack

import anyio.from_thread
import asyncpg
import msgspec

from postbox.database import Connection, Database, Queries
from postbox.masking import Masker
from postbox.queues.dispatch.arguments import encode_result
from postbox.queues.dispatch.dispatcher import Dispatcher
from postbox.queues.dispatch.drivers import store_on
from postbox.queues.dispatch.plans import Options, Plan
from postbox.queues.dispatch.statements import Statement, run_in_rounds, users_statement
from postbox.queues.errors import DatabaseAway, DispatchError, Duration, LeaseLost
from postbox.queues.flows import MemberOutcome, Work, results_of
from postbox.queues.job import Job
from postbox.queues.running.claim import FIRST_RUN, Claim
from postbox.queues.running.job_database import JobDatabase
from postbox.queues.running.masking import secrets_of
from postbox.queues.runtime.connections import BRIEF, CONTENTION, EngineDatabase
from postbox.queues.steps import recording
from postbox.queues.steps.context import Steps
from postbox.queues.steps.journal import Journal, Step, refuse_inside_step
from postbox.queues.steps.store import store_in_transaction

sql = Queries(__file__)
NO_BOUND = 1e9
MOST_PROGRESS = 2**63 - 1
CLAIM_IS_GONE = "PB001"  # the state that postbox.fence raises
Params = ParamSpec("Params")
Result = TypeVar("Result")


class Context(Dispatcher, Steps, msgspec.Struct, eq=False):
    id: int
    job: Job
    claim: Claim
    members: list[Context] | None = None  # of a chunk, which has its first member's id
    deadline: float = math.inf
    paused_seconds: float = 0  # spent waiting on limits and for connections
    pauses: int = 0  # under way
    paused_since: float = 0
    interrupted: str | None = None
    """Why the job should stop, for a blocking handler to check: timeout, cancel or put_back."""
    completed: bool = False
    result: bytes | None = None  # as JSON
    writes: list[Statement] | None = None  # from on_success; never None once it has a journal
    reported: tuple[int, int] | None = None  # by `progress`
    lines_logged: int = 0
    added_to: int | None = None  # the flow that has yet to take in what `add` noted
    conflict: Exception | None = None  # another transaction got in the way of the engine's SQL
    database: JobDatabase | None = None
    journal: Journal | None = None

    def __repr__(self) -> str:
        return f"<Context of {self.job.__jobspec__.name} {self.id}>"

    @property
    def box(self) -> Any:
        """The `Postbox` that runs the job."""
        return self.claim.services.box

    @property
    def deps(self) -> Any:
        return self.box.deps_for(self.job.__jobspec__)

    @property
    def queue(self) -> str:
        return self.claim.queue

    @property
    def attempt(self) -> int:
        """1 plus its failures so far."""
        return self.claim.earlier_runs.get(self.id, FIRST_RUN).failures + 1

    @property
    def is_last_try(self) -> bool:
        """Whether a failure now would use up its tries, or those of any job in its chunk."""
        tries = self.claim.policy.tries
        return any(0 < tries <= member.attempt for member in self.members or (self,))

    @property
    def ids(self) -> list[int]:
        return [member.id for member in self.members or (self,)]

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        return self.claim.services.logger_for(self)

    @property
    def mask(self) -> Masker:
        """Takes secrets out of text: the client's, and the job's secret arguments."""
        mask: Masker = self.claim.services.box.mask
        if not self.job.__jobspec__.owner.__jobspec__.secret:
            return mask
        return mask.including([secrets_of(member.job) for member in self.members or (self,)])

    @property
    def db(self) -> Database:
        """The pool, or the open `transaction()`."""
        return self._database()

    @asynccontextmanager
    async def transaction(self, *, complete: bool = False) -> AsyncIterator[Connection]:
        """Commits only if the claim still stands. With `complete`, the job's success does too."""
        database = self._database()
        if complete:
            refuse_inside_step(self.id, "complete=True")
        if outer := database.innermost:
            if complete:
                raise RuntimeError("complete=True belongs on the outermost ctx.transaction()")
            async with database.transaction() as savepoint:
                try:
                    yield savepoint.connection
                except BaseException as error:
                    recording.roll_back(self, savepoint.steps, error)
                    raise
            outer.steps += savepoint.steps
            return

        is_committing = False
        steps: list[Step] = []
        try:
            async with database.transaction() as transaction:
                steps = transaction.steps
                yield transaction.connection
                if complete and self.writes:
                    await run_in_rounds(transaction.connection, [self.writes])
                if self.claim.process is not None:
                    if steps:
                        await store_in_transaction(transaction.connection, steps)
                    transaction.last_statement = self._fence(complete)
                is_committing = True
        except BaseException as error:
            if is_committing and isinstance(error, CONTENTION):
                self.conflict = error
            recording.roll_back(self, steps, error)
            if isinstance(error, asyncpg.PostgresError) and error.sqlstate == CLAIM_IS_GONE:
                raise LeaseLost(error.args[0]) from None
            raise
        finally:
            if complete and is_committing:
                self._guard_writes()
        if complete:
            self._note_completed()
        if self.added_to:
            await self._apply_additions()

    def set_result(self, result: object) -> None:
        """Give the job's result ahead of returning, so that `complete=True` commits it too."""
        refuse_inside_step(self.id, "ctx.set_result")
        self.result = encode_result(result)

    def on_success(self, effect: str | Work, /, *params: Any, **options: Unpack[Options]) -> None:
        """Collect a statement, job or flow that commits with the job's success, exactly once."""
        if self.completed:
            raise RuntimeError("on_success comes too late: the job has already completed")
        if self.journal:
            refuse_inside_step(self.id, "ctx.on_success")
        if isinstance(effect, str):
            if options:
                raise DispatchError(f"{min(options)} is for a job or flow, not for a statement")
            statement = users_statement(effect, params)
        elif params:
            raise DispatchError("on_success takes one job or flow at a time")
        else:
            statement = Plan(**options).statement([effect])
            if self.claim.inline and self.box.sync:
                self._collect(self.claim.inline.follow_ups, effect)
                return
        if self.writes is None:
            self.writes = []
        self._collect(self.writes, statement)

    async def now(self) -> datetime:
        """The database's time, which tests can move."""
        now: datetime = await self.db.fetchval(sql.now)
        return now

    async def progress(self, done: int, total: int) -> None:
        """It shows within a moment, without the job having to wait for that."""
        if abs(done) > MOST_PROGRESS or abs(total) > MOST_PROGRESS:
            raise ValueError("progress is limited to numbers of 64 bits")
        self.reported = (int(done), int(total))
        if self.claim.lane:
            self.claim.lane.note_progress()

    def restart_timeout(self) -> None:
        """Gives the job its whole timeout again, for a handler whose steps each deserve one."""
        if self.claim.lane:
            self.deadline = max(self.deadline, monotonic() + self.claim.lane.timeout)

    async def spend(self, limit: str, units: int = 1, *, share: str | None = None) -> None:
        """Wait for the limit's rate, and charge it. Raises Held if it is spent or held."""
        with timeout_paused(self, NO_BOUND):
            await self.claim.services.limiter.spend(limit, units, share=share, job=self.id)

    async def available(self, limit: str, *, share: str | None = None, within: Duration = 0) -> int:
        return await self.claim.services.limiter.available(limit, share=share, within=within)

    async def flow_id(self) -> int | None:
        """The chain or batch of which this job is a member or a callback."""
        flow: int | None = await self.db.fetchval(sql.flow, self.id)
        return flow

    async def results(self) -> list[Any]:
        """What the earlier steps of its chain returned, or the members of a callback's flow."""
        if self.claim.inline:
            return results_of(self.claim.inline.earlier)
        rows = await self.db.fetch(sql.results, self.id)
        return [result and msgspec.json.decode(result) for (result,) in rows]

    async def outcomes(self) -> list[MemberOutcome]:
        """As `results`, with an entry for every job, also those that did not succeed."""
        if self.claim.inline:
            return list(self.claim.inline.earlier)
        rows = await self.db.fetch(sql.outcomes, self.id)
        return [
            MemberOutcome(job_id, name, state, result and msgspec.json.decode(result), error)
            for job_id, name, state, result, error in rows
        ]

    async def add(self, *work: Work) -> list[int]:
        """Add members to the nearest batch around this job, or else to the end of its chain."""
        if self.claim.inline:
            return await self.dispatch_many(work)
        if not work:
            return []
        async with self.transaction() as connection:
            try:
                ((flow, kind),) = await connection.fetch(sql.addition_target, self.id, len(work))
                statement = Plan().addition(list(work), flow, is_chain=kind == "chain")
                ids: list[int] = await store_on(connection, statement, self.box.schema)
            except (asyncpg.InvalidParameterValueError, asyncpg.ProgramLimitExceededError) as error:
                raise DispatchError(str(error)) from None
            self.added_to = flow
            return ids

    def wait(
        self,
        call: Callable[Params, Coroutine[Any, Any, Result]],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result:
        """From a thread that the handler started with anyio, make one of the calls above."""
        return anyio.from_thread.run(partial(call, *args, **kwargs))

    def _database(self) -> JobDatabase:
        if self.database is None:
            services = self.claim.services
            pause = partial(timeout_paused, self)
            self.database = JobDatabase(services.pool, services.engine, pause)
        return self.database

    def _journal(self) -> Journal:
        if self.members:
            raise RuntimeError("A chunk has no steps, since its jobs may not run together again")
        if self.journal is None:
            self.journal = Journal(is_loaded=self.id not in self.claim.earlier_runs)
            self.writes = self.writes or []  # so that its slot asks the journal for the outcome
        return self.journal

    def _timeout_paused(self) -> AbstractContextManager[None]:
        return timeout_paused(self, NO_BOUND)

    def _store(
        self, statement: Statement, work: list[Work], connection: Database | None
    ) -> Awaitable[list[int]]:
        if self.box.sync:
            inline: Awaitable[list[int]] = self.box._store(statement, work, None)
            return inline
        if connection is None and not (self.database and self.database.in_transaction):
            return self.claim.services.store.submit(statement)
        return self._store_in_transaction(statement, connection or self.db)

    async def _store_in_transaction(self, statement: Statement, db: Database) -> list[int]:
        try:
            ids: list[int] = await store_on(db, statement, self.box.schema)
        except CONTENTION as error:
            self.conflict = error
            raise
        return ids

    def _fence(self, complete: bool) -> str:
        result = "null"
        if complete and self.result:
            result = sql.json_literal.format(hex=self.result.hex())
        return sql.fence.format(
            ids=",".join(map(str, self.ids)),
            process=self.claim.process,
            started_at=self.claim.started_at,
            complete=complete,
            result=result,
        )

    def _collect(self, collected: list[Any], item: object) -> None:
        """Appends the item, which goes again if the open transaction rolls back."""
        collected.append(item)
        transaction = self.database and self.database.innermost
        if transaction:
            transaction.undos.append(partial(_remove_last, collected, item))

    def _completing_statement(self) -> str | None:
        """For a transaction of another driver's, which then calls `_note_completed`."""
        refuse_inside_step(self.id, "Completing the job")
        if self.writes:
            raise RuntimeError(
                "ctx.on_success cannot join this transaction. Write and dispatch inside it instead."
            )
        return None if self.claim.process is None else self._fence(complete=True)

    def _note_completed(self) -> None:
        self.completed = True
        self.writes = None

    def _guard_writes(self) -> None:
        """If a completing commit ran them but its answer was lost, they must not run again."""
        if self.writes and self.claim.process is not None:
            self.writes.insert(0, Statement(self._fence(complete=False), ()))

    async def _apply_additions(self) -> None:
        """This only saves time: the next member to end would do it too."""
        flow = self.added_to
        self.added_to = None
        db = EngineDatabase(self.claim.services.engine, BRIEF, silence=15)
        with suppress(DatabaseAway, asyncpg.PostgresError):
            await db.execute(sql.apply_additions, flow)


def _remove_last(items: list[Any], item: object) -> None:
    for place in reversed(range(len(items))):
        if items[place] is item:
            del items[place]
            return


@contextmanager
def timeout_paused(ctx: Context, at_most: float) -> Iterator[None]:
    """Stops the job's clock. Pauses that overlap count once."""
    if not ctx.pauses:
        ctx.paused_since = monotonic()
    ctx.pauses += 1
    ctx.deadline += at_most
    try:
        yield
    finally:
        ctx.pauses -= 1
        waited = 0 if ctx.pauses else monotonic() - ctx.paused_since
        ctx.paused_seconds += waited
        ctx.deadline += waited - at_most
        if ctx.claim.lane:
            ctx.claim.lane.watch_deadline(ctx.deadline)
