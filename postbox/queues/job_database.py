"""A handler's access to the queue's database. It tells that database's outages from every other error."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import asyncpg

from postbox.database import UNREACHABLE, Connection, Pool
from postbox.queues.errors import DatabaseAway
from postbox.queues.link import ANY_TROUBLE, BROKEN, away

ROLLBACK_PATIENCE = 0.2


class JobDatabase:
    """Runs statements on the open transaction if there is one, and else on the pool."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.connection: Connection | None = None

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
        if self.connection is not None:
            async with self.connection.transaction():
                yield self.connection
            return
        async with self._acquired() as connection:
            transaction = connection.transaction()
            await transaction.start()
            self.connection = connection
            try:
                yield connection
                # PostgreSQL would answer a commit after a swallowed error with a silent rollback.
                await connection.execute("select")
            except Exception:
                with suppress(*BROKEN):
                    await transaction.rollback()
                raise
            finally:
                self.connection = None
            await transaction.commit()

    async def _call(self, method: str, *args: Any, **options: Any) -> Any:
        if self.connection is not None:
            return await getattr(self.connection, method)(*args, **options)
        async with self._acquired() as connection:
            return await getattr(connection, method)(*args, **options)

    @asynccontextmanager
    async def _acquired(self) -> AsyncIterator[Connection]:
        try:
            connection = await self._pool.acquire()
        except BROKEN as error:
            raise away(error) from error
        try:
            yield connection
        except Exception as error:
            # An OSError may as well come from another service that the handler called.
            of_postgres = isinstance(error, UNREACHABLE) and isinstance(error, asyncpg.PostgresError)
            if not isinstance(error, DatabaseAway) and (of_postgres or _is_closed(connection)):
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


def _is_closed(connection: Connection) -> bool:
    try:
        return connection.is_closed()
    except asyncpg.InterfaceError:  # the pool has taken it back, as it does with a lost one
        return True
