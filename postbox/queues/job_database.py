"""A handler's access to the queue's database. It tells that database's outages from every other error."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import anyio
import asyncpg

from postbox.database import UNREACHABLE, Connection, Pool
from postbox.queues.errors import DatabaseAway
from postbox.queues.link import ANY_TROUBLE, BROKEN, away

ROLLBACK_PATIENCE = 0.2
POOL_PATIENCE = (
    60  # a longer wait for a connection counts toward the timeout, since it may be a deadlock
)


@dataclass
class _Transaction:
    owner: JobDatabase | None  # None once it has ended
    connection: Connection
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


# Tasks started inside a transaction join it. Their siblings outside it do not.
_innermost: ContextVar[_Transaction | None] = ContextVar("postbox transaction", default=None)


class JobDatabase:
    """Runs statements on the open transaction if there is one, and else on the pool."""

    def __init__(
        self, pool: Pool, excused: Callable[[float], AbstractContextManager[object]] = nullcontext
    ) -> None:
        self._pool = pool
        self._excused = excused

    @property
    def in_transaction(self) -> bool:
        return (transaction := _innermost.get()) is not None and transaction.owner is self

    async def execute(self, query: str, /, *args: Any, **options: Any) -> str:
        return await self._call("execute", query, *args, **options)  # type: ignore[no-any-return]

    async def executemany(self, query: str, /, *args: Any, **options: Any) -> None:
        await self._call("executemany", query, *args, **options)

    async def fetch(self, query: str, /, *args: Any, **options: Any) -> list[asyncpg.Record]:
        return await self._call("fetch", query, *args, **options)  # type: ignore[no-any-return]

    async def fetchrow(self, query: str, /, *args: Any, **options: Any) -> asyncpg.Record | None:
        return await self._call("fetchrow", query, *args, **options)  # type: ignore[no-any-return]

    async def fetchval(self, query: str, /, *args: Any, **options: Any) -> Any:
        return await self._call("fetchval", query, *args, **options)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Inside another, it is a savepoint."""
        nested = self.in_transaction
        async with self._connection() as connection:
            block = connection.transaction()
            await block.start()
            token = _innermost.set(opened := _Transaction(self, connection))
            try:
                yield connection
                # PostgreSQL would answer a commit after a swallowed error with a silent rollback.
                await connection.execute("select")
            except BaseException as error:
                if nested or isinstance(
                    error, Exception
                ):  # an interrupted connection is closed instead
                    with suppress(*BROKEN):
                        await block.rollback()
                raise
            finally:
                opened.owner = None
                _innermost.reset(token)
            await block.commit()

    async def _call(self, method: str, *args: Any, **options: Any) -> Any:
        async with self._connection() as connection:
            return await getattr(connection, method)(*args, **options)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        if (transaction := _innermost.get()) and transaction.owner is self:
            async with transaction.turn:
                yield transaction.connection
            return
        try:
            with self._excused(POOL_PATIENCE):
                connection = await self._pool.acquire()
        except BROKEN as error:
            raise away(error) from error
        try:
            yield connection
        except Exception as error:
            if not isinstance(error, DatabaseAway) and _is_outage(error, connection):
                raise away(error) from error
            raise
        except BaseException:
            # Interrupted, perhaps in mid-statement. Give the server a moment to cancel that, then hang up.
            try:
                with anyio.move_on_after(ROLLBACK_PATIENCE, shield=True), suppress(*ANY_TROUBLE):
                    await connection.execute("rollback")
            finally:
                with suppress(asyncpg.InterfaceError):
                    connection.terminate()
            raise
        finally:
            with anyio.CancelScope(shield=True), suppress(*BROKEN):
                await self._pool.release(connection, timeout=ROLLBACK_PATIENCE)


def _is_outage(error: Exception, connection: Connection) -> bool:
    try:
        if connection.is_closed():
            return True
    except asyncpg.InterfaceError:  # the pool has taken it back, as it does with a lost one
        return True
    if isinstance(
        error, asyncpg.ReadOnlySQLTransactionError
    ):  # the handler may have asked for that itself
        settings = connection.get_settings()
        return "on" in (
            getattr(settings, name, None)
            for name in ("in_hot_standby", "default_transaction_read_only")
        )
    # An OSError may as well come from another service that the handler called.
    return isinstance(error, UNREACHABLE) and isinstance(error, asyncpg.PostgresError)
