"""A handler's access to the queue's database. It tells outages from other errors."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from time import monotonic
from typing import Any, Literal, NamedTuple, Self

import anyio
import asyncpg

from postbox.database import Pool
from postbox.database.connections import is_read_only
from postbox.queues.errors import DatabaseAway
from postbox.queues.runtime.connections import ANY_TROUBLE, BROKEN, EnginePool, away, is_server_away
from postbox.queues.runtime.handler_pool import LastMessage, release_at_once
from postbox.queues.steps.journal import Step

ROLLBACK_PATIENCE = 0.2
POOL_PATIENCE = 60  # a longer wait for a connection counts toward the timeout: it may be a deadlock
ASK_AGAIN_AFTER = 0.2
# The server ends a session for these only because of what its transaction did.
_OWN_TIMEOUTS = ("25P03", "25P04")


Isolation = Literal["read_committed"] | None


class Loan(NamedTuple):
    """A connection from the pool, or a turn on that of the open transaction."""

    connection: Any
    last_message: LastMessage | None
    turn: asyncio.Lock | None


class Transaction:
    def __init__(self, database: JobDatabase, isolation: Isolation) -> None:
        self.owner: JobDatabase | None = None  # while it is open
        self.last_statement = "select"
        """Sent with the commit, which after a swallowed error would roll back in silence."""
        self.turn = asyncio.Lock()
        self.steps: list[Step] = []
        """Those that have finished in it, and are to commit with it."""
        self.undos: list[Callable[[], None]] = []
        """Called if it, or a transaction around it, does not commit."""
        self._database = database
        self._isolation = isolation

    @property
    def connection(self) -> Any:
        return self._loan.connection

    async def __aenter__(self) -> Self:
        self._loan = await self._database.take_connection()
        try:
            self._block = self.connection.transaction(isolation=self._isolation)
            await self._block.start()
        except BaseException as error:
            await self._database.give_back(self._loan, error)
            raise
        self.owner = self._database
        self._token = _innermost.set(self)
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            await (self._roll_back(error) if error else self._commit())
        except BaseException as later_error:
            error = later_error
            raise
        finally:
            self.owner = None
            _innermost.reset(self._token)
            if error:
                while self.undos:
                    self.undos.pop()()
            elif self.undos and self._database.innermost:
                self._database.innermost.undos += self.undos
            await self._database.give_back(self._loan, error)

    async def _commit(self) -> None:
        try:
            if self._loan.turn:
                await self.connection.execute(self.last_statement)
                await self._block.commit()
            elif _is_lost(self.connection):
                raise asyncpg.ConnectionDoesNotExistError("the connection closed before the commit")
            else:
                await self.connection.commit_after(self.last_statement)
        except BaseException as error:
            await self._roll_back(error)
            raise

    async def _roll_back(self, error: BaseException) -> None:
        if _is_lost(self.connection):
            return
        with suppress(*BROKEN):
            if self._loan.turn:
                await self._block.rollback()
            elif isinstance(error, Exception):  # an interrupted connection is closed instead
                await self.connection.roll_back()


# Tasks started inside a transaction join it. Their siblings outside it do not.
_innermost: ContextVar[Transaction | None] = ContextVar("postbox transaction", default=None)


class JobDatabase:
    """Runs statements on the open transaction if there is one, and else on the pool."""

    def __init__(
        self,
        pool: Pool,
        engine: EnginePool,
        pause_timeout: Callable[[float], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._pool = pool
        self._engine = engine
        self._pause_timeout = pause_timeout

    @property
    def innermost(self) -> Transaction | None:
        transaction = _innermost.get()
        return transaction if transaction and transaction.owner is self else None

    @property
    def in_transaction(self) -> bool:
        return self.innermost is not None

    async def execute(self, query: str, /, *args: Any, **options: Any) -> str:
        status: str = await self._call("execute", query, *args, **options)
        return status

    async def executemany(self, query: str, /, *args: Any, **options: Any) -> None:
        await self._call("executemany", query, *args, **options)

    async def fetch(self, query: str, /, *args: Any, **options: Any) -> list[asyncpg.Record]:
        rows: list[asyncpg.Record] = await self._call("fetch", query, *args, **options)
        return rows

    async def fetchrow(self, query: str, /, *args: Any, **options: Any) -> asyncpg.Record | None:
        row: asyncpg.Record | None = await self._call("fetchrow", query, *args, **options)
        return row

    async def fetchval(self, query: str, /, *args: Any, **options: Any) -> Any:
        return await self._call("fetchval", query, *args, **options)

    def transaction(self, isolation: Isolation = None) -> Transaction:
        """For `async with`. Inside another, it is a savepoint."""
        return Transaction(self, isolation)

    async def take_connection(self) -> Loan:
        """Pair it with `give_back`."""
        transaction = _innermost.get()
        if transaction and transaction.owner is self:
            await transaction.turn.acquire()
            return Loan(transaction.connection, None, transaction.turn)
        connection = await self._acquire()
        return Loan(connection, connection.last_message, None)

    async def give_back(self, loan: Loan, error: BaseException | None) -> None:
        """Raises the true cause of `error`, if that is trouble with the database."""
        if loan.turn:
            loan.turn.release()
            return
        if error is None and not _is_lost(loan.connection):
            await release_at_once(loan.connection)
            return
        try:
            if error and not isinstance(error, Exception):
                await _hang_up(loan.connection)
            elif error and (cause := self._true_cause(error, loan)):
                raise cause from error
        finally:
            with suppress(*BROKEN):  # asyncpg shields this from cancellation
                await self._pool.release(loan.connection, timeout=ROLLBACK_PATIENCE)

    async def _call(self, method: str, *args: Any, **options: Any) -> Any:
        loan = await self.take_connection()
        try:
            result = await getattr(loan.connection, method)(*args, **options)
        except BaseException as error:
            await self.give_back(loan, error)
            raise
        await self.give_back(loan, None)
        return result

    async def _acquire(self) -> Any:
        """At the server's connection limit, it waits for a connection that the process has."""
        give_up_at = monotonic() + POOL_PATIENCE
        has_timed_out = False
        with self._pause_timeout(POOL_PATIENCE):
            while True:
                try:
                    return await self._pool.acquire()
                except BROKEN as error:
                    # The process itself may have stood still, as when another job held the GIL.
                    if isinstance(error, TimeoutError) and not has_timed_out:
                        has_timed_out = True
                        continue
                    is_full = isinstance(error, asyncpg.TooManyConnectionsError)
                    if not is_full or monotonic() > give_up_at - 1:
                        self._engine.note_trouble()
                        raise away(error) from error
                self._engine.give_back_spare()
                await asyncio.sleep(ASK_AGAIN_AFTER)

    def _true_cause(self, error: BaseException, loan: Loan) -> Exception | None:
        """What to raise in place of an error that only follows from trouble with the database."""
        connection = loan.connection
        if isinstance(error, DatabaseAway):
            return None
        if _is_lost(connection):
            fatal = loan.last_message.fatal_error if loan.last_message else None
            if getattr(fatal, "sqlstate", None) in _OWN_TIMEOUTS:
                return None if type(error) is type(fatal) else fatal
            return away(fatal or error)
        if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
            if not is_read_only(connection):  # the handler asked for that itself
                return None
            self._engine.note_trouble()
        return away(error) if is_server_away(error) else None


def _is_lost(connection: Any) -> bool:
    try:
        return bool(connection.is_closed())
    except asyncpg.InterfaceError:  # the pool has taken it back, as it does with a lost one
        return True


async def _hang_up(connection: Any) -> None:
    """It may be in mid-statement, so the server gets a moment to cancel that."""
    try:
        with anyio.move_on_after(ROLLBACK_PATIENCE, shield=True), suppress(*ANY_TROUBLE):
            await connection.execute("rollback")
    finally:
        with suppress(asyncpg.InterfaceError):
            connection.terminate()
