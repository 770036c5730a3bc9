"""A handler's access to the queue's database. It tells outages from other errors."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal

import anyio
import asyncpg

from postbox.database import Pool
from postbox.database.connections import is_read_only
from postbox.queues.errors import DatabaseAway
from postbox.queues.runtime.connections import ANY_TROUBLE, BROKEN, EnginePool, away, is_server_away
from postbox.queues.runtime.handler_pool import LastMessage

ROLLBACK_PATIENCE = 0.2
POOL_PATIENCE = 60  # a longer wait for a connection counts toward the timeout: it may be a deadlock
ASK_AGAIN_AFTER = 0.2
# The server ends a session for these only because of what its transaction did.
_OWN_TIMEOUTS = ("25P03", "25P04")


@dataclass
class Transaction:
    owner: JobDatabase | None  # None once it has ended
    connection: Any
    last_statement: str = "select"
    """Sent with the commit, which after a swallowed error would roll back in silence."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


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
    def in_transaction(self) -> bool:
        transaction = _innermost.get()
        return transaction is not None and transaction.owner is self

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

    @asynccontextmanager
    async def transaction(
        self, isolation: Literal["read_committed"] | None = None
    ) -> AsyncIterator[Transaction]:
        """Inside another, it is a savepoint."""
        nested = self.in_transaction
        async with self._connection() as connection:
            block = connection.transaction(isolation=isolation)
            await block.start()
            opened = Transaction(self, connection)
            token = _innermost.set(opened)
            try:
                yield opened
                if nested:
                    await connection.execute(opened.last_statement)
                    await block.commit()
                else:
                    await connection.commit_after(opened.last_statement)
            except BaseException as error:
                with suppress(*BROKEN):
                    if nested:
                        await block.rollback()
                    elif isinstance(error, Exception):  # an interrupted one is closed instead
                        await connection.roll_back()
                raise
            finally:
                opened.owner = None
                _innermost.reset(token)

    async def _call(self, method: str, *args: Any, **options: Any) -> Any:
        async with self._connection() as connection:
            return await getattr(connection, method)(*args, **options)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        transaction = _innermost.get()
        if transaction and transaction.owner is self:
            async with transaction.turn:
                yield transaction.connection
            return
        connection = await self._acquire()
        last_message = connection.last_message
        try:
            yield connection
        except DatabaseAway:
            raise
        except Exception as error:
            if cause := self._true_cause(error, connection, last_message):
                raise cause from error
            raise
        except BaseException:
            await _hang_up(connection)
            raise
        finally:
            with suppress(*BROKEN):  # asyncpg shields this from cancellation
                await self._pool.release(connection, timeout=ROLLBACK_PATIENCE)

    async def _acquire(self) -> Any:
        """At the server's connection limit, it waits for a connection that the process has."""
        give_up_at = monotonic() + POOL_PATIENCE
        with self._pause_timeout(POOL_PATIENCE):
            while True:
                try:
                    return await self._pool.acquire()
                except BROKEN as error:
                    is_full = isinstance(error, asyncpg.TooManyConnectionsError)
                    if not is_full or monotonic() > give_up_at - 1:
                        self._engine.note_trouble()
                        raise away(error) from error
                self._engine.give_back_spare()
                await asyncio.sleep(ASK_AGAIN_AFTER)

    def _true_cause(
        self, error: Exception, connection: Any, last_message: LastMessage
    ) -> Exception | None:
        """What to raise in place of an error that only follows from trouble with the database."""
        if _is_lost(connection):
            fatal = last_message.fatal_error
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
