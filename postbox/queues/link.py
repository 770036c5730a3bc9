"""A connection of the engine's own, which handlers cannot exhaust and a silent network cannot hang."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

import asyncpg

from postbox.database import UNREACHABLE, connect
from postbox.queues.errors import DatabaseAway

Result = TypeVar("Result")
BROKEN: tuple[type[Exception], ...] = (
    *UNREACHABLE,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.OperatorInterventionError,
)
ANY_TROUBLE: tuple[type[Exception], ...] = (*BROKEN, asyncpg.PostgresError)
CONTENDED = (asyncpg.DeadlockDetectedError, asyncpg.SerializationError)


def away(error: BaseException) -> DatabaseAway:
    return DatabaseAway(f"the database is unavailable: {str(error) or type(error).__name__}")


async def despite_contention(transaction: Callable[..., Awaitable[Result]], *args: Any) -> Result:
    """Runs a whole transaction again for as long as it is the one that PostgreSQL gives up."""
    while True:
        try:
            return await transaction(*args)
        except CONTENDED:
            continue


class Link:
    """Runs one statement at a time, each its own transaction. It connects when needed."""

    def __init__(self, url: str, *, patience: float) -> None:
        self.sent_at = 0.0  # of the latest statement
        self._url = url
        self._patience = patience
        self._lock = asyncio.Lock()
        self._connection: asyncpg.Connection[asyncpg.Record] | None = None

    @property
    def idle(self) -> bool:
        return not self._lock.locked()

    async def fetch(self, query: str, /, *args: Any) -> list[asyncpg.Record]:
        async with self._lock:
            try:
                return await despite_contention(self._fetch, query, args)
            except BROKEN as error:
                self.drop()
                raise away(error) from error
            except asyncio.CancelledError:
                self.drop()  # asyncpg would open a second connection to cancel, and that can hang
                raise

    async def fetchrow(self, query: str, /, *args: Any) -> asyncpg.Record:
        return (await self.fetch(query, *args))[0]

    async def fetchval(self, query: str, /, *args: Any) -> Any:
        rows = await self.fetch(query, *args)
        return rows[0][0] if rows else None

    def drop(self) -> None:
        if self._connection:
            self._connection.terminate()
            self._connection = None

    async def _fetch(self, query: str, args: tuple[Any, ...]) -> list[asyncpg.Record]:
        if self._connection is None or self._connection.is_closed():
            self._connection = await connect(self._url)
        self.sent_at = monotonic()
        timer = asyncio.get_running_loop().call_later(self._patience, self._connection.terminate)
        try:
            return await self._connection.fetch(query, *args)
        finally:
            timer.cancel()


class Links:
    """Work that must not wait for other work has a link to itself."""

    def __init__(self, url: str) -> None:
        self.dispatches = Link(url, patience=600)
        self.claims = Link(url, patience=15)
        self.outcomes = Link(url, patience=120)  # one outcome may cancel a million members
        self.blocked_outcomes = Link(url, patience=120)
        self.surveys = Link(url, patience=10)
        self.charges = Link(url, patience=15)
        self.upkeep = Link(url, patience=120)
        self.vacuum = Link(url, patience=600)

    def drop(self) -> None:
        for link in vars(self).values():
            link.drop()
