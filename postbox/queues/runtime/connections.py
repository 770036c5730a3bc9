"""The engine's own connections.

Handlers cannot exhaust them, a silent network cannot hang them, and they take neither isolation
nor timeouts from the server's defaults.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple, TypeAlias, TypeVar

import asyncpg

from postbox.database import UNREACHABLE, Database, Queries, connect
from postbox.database.connections import is_behind_pooler, is_read_only
from postbox.database.installations import Borrowed, schema_of
from postbox.queues.errors import DatabaseAway

sql = Queries(__file__)
Result = TypeVar("Result")
RawConnection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

BROKEN: tuple[type[Exception], ...] = (
    *UNREACHABLE,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.OperatorInterventionError,
)
ANY_TROUBLE: tuple[type[Exception], ...] = (*BROKEN, asyncpg.PostgresError)
CONTENTION = (
    asyncpg.DeadlockDetectedError,
    asyncpg.SerializationError,
    asyncpg.LockNotAvailableError,
)
"""Another transaction was in the way, and the same statement may work at once."""

# These share a base class with outages.
_STATEMENT_FAULTS = (
    asyncpg.QueryCanceledError,
    asyncpg.ConfigurationLimitExceededError,
    asyncpg.DataError,
)
GIVE_BACK_AFTER = 3  # seconds for which a spare connection stays open
ASK_AGAIN_AFTER = 1  # seconds after the server has refused a connection


class ConnectionLost(DatabaseAway):
    """The connection broke under a statement, which may have committed."""


class Timeouts(NamedTuple):
    """In milliseconds. 0 is no bound."""

    lock: int
    statement: int


BRIEF = Timeouts(lock=50, statement=500)
PATIENT = Timeouts(lock=1000, statement=0)


def away(error: BaseException, kind: type[DatabaseAway] = DatabaseAway) -> DatabaseAway:
    return kind(f"the database is unavailable: {str(error) or type(error).__name__}")


def is_server_away(error: BaseException) -> bool:
    """Whether the server says that it cannot serve anyone just now."""
    if isinstance(error, _STATEMENT_FAULTS) or not isinstance(error, asyncpg.PostgresError):
        return False
    return isinstance(error, BROKEN)


def _is_own_doing(error: Exception, raw: RawConnection) -> bool:
    """Whether an error that looks like an outage concerns only the statement that met it."""
    if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
        return not is_read_only(raw)
    if isinstance(error, asyncpg.PostgresConnectionError):
        # The server is there, and could not reach another. A pooler names no source file.
        fields = error.as_dict()
        return fields.get("severity_en") == "ERROR" and "server_source_filename" in fields
    return isinstance(error, asyncpg.OutOfMemoryError)


@dataclass(slots=True, eq=False)
class EngineConnection:
    raw: RawConnection
    timeouts: Timeouts | None = None
    idle_since: float = 0


class EnginePool:
    """Opens connections as they are needed, and keeps one for each kind of timeouts.

    At the server's connection limit, callers take turns on those that it has.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self.schema = schema_of(url)
        self.trouble_at = 0.0
        """When a connection was last lost or refused."""
        self._open: set[EngineConnection] = set()
        self._idle: list[EngineConnection] = []
        self._released = asyncio.Event()
        self._refused_until = 0.0
        self._trimming: asyncio.TimerHandle | None = None
        self._closed = False

    def note_trouble(self) -> None:
        self.trouble_at = monotonic()

    async def run(
        self,
        work: Callable[..., Awaitable[Result]],
        args: tuple[Any, ...],
        timeouts: Timeouts,
        silence: float,
        atomic: bool | None,
    ) -> Result:
        """Calls `work(connection, *args)`, and hangs up if that takes more than `silence` seconds.

        With `atomic` it runs in a transaction, and with None never in one.
        """
        connection = self._take_idle(timeouts) or await self._acquire()
        raw = connection.raw
        timer = asyncio.get_running_loop().call_later(silence, raw.terminate)
        try:
            begin = "begin" if atomic else None
            if is_behind_pooler(self.url):  # its sessions are shared, so settings must not stay
                begin = None if atomic is None else sql.begin_pooled.format(*timeouts)
            elif connection.timeouts is not timeouts:
                await raw.execute(sql.set_up_session.format(*timeouts))
                connection.timeouts = timeouts
            if not begin:
                return await work(raw, *args)
            await raw.execute(begin)
            result = await work(raw, *args)
            await raw.execute("commit")
            return result
        except Exception as error:
            await self._recover(raw, error)
            raise
        except BaseException:
            self._hang_up(connection)  # asyncpg would open a second connection to cancel
            raise
        finally:
            timer.cancel()
            self._release(connection)

    def give_back_spare(self) -> None:
        """Closes all idle connections but one, since someone else needs a place on the server."""
        self._refused_until = monotonic() + ASK_AGAIN_AFTER
        while len(self._idle) > 1:
            self._hang_up(self._idle[0])

    def close(self) -> None:
        self._closed = True
        if self._trimming:
            self._trimming.cancel()
        for connection in list(self._open):
            self._hang_up(connection)

    async def _recover(self, raw: RawConnection, error: Exception) -> None:
        """Leaves the connection fit for the next caller, or raises DatabaseAway."""
        if raw.is_closed():
            self.note_trouble()
            raise away(error, ConnectionLost) from error
        if is_server_away(error) and not _is_own_doing(error, raw):
            self.note_trouble()
            raw.terminate()
            raise away(error) from error
        if raw.is_in_transaction():
            with suppress(*ANY_TROUBLE):
                await raw.execute("rollback")

    def _take_idle(self, timeouts: Timeouts) -> EngineConnection | None:
        for connection in reversed(self._idle):
            if connection.timeouts in (timeouts, None) and not connection.raw.is_closed():
                self._idle.remove(connection)
                return connection
        return None

    async def _acquire(self) -> EngineConnection:
        while True:
            if self._closed:
                raise DatabaseAway("the client has been closed")
            if not self._open or monotonic() > self._refused_until:
                try:
                    return await self._connect()
                except ANY_TROUBLE as error:
                    if not self._open or not isinstance(error, asyncpg.TooManyConnectionsError):
                        self.note_trouble()
                        raise away(error) from error
                    self._refused_until = monotonic() + ASK_AGAIN_AFTER
            if self._idle:
                return self._idle.pop()
            self._released.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._released.wait(), ASK_AGAIN_AFTER)

    async def _connect(self) -> EngineConnection:
        connection = EngineConnection(await connect(self.url))
        connection.raw.add_termination_listener(lambda _: self._note_loss(connection))
        self._open.add(connection)
        return connection

    def _note_loss(self, connection: EngineConnection) -> None:
        if connection in self._open:
            self.note_trouble()
            self._hang_up(connection)

    def _release(self, connection: EngineConnection) -> None:
        raw = connection.raw
        # One that was opened during a read-only spell would stay so.
        if self._closed or raw.is_closed() or raw.is_in_transaction() or is_read_only(raw):
            self._hang_up(connection)
            return
        connection.idle_since = monotonic()
        self._idle.append(connection)
        self._released.set()
        if len(self._idle) > 1 and not self._trimming:
            self._trimming = asyncio.get_running_loop().call_later(GIVE_BACK_AFTER, self._trim)

    def _trim(self) -> None:
        self._trimming = None
        latest = {connection.timeouts: connection for connection in self._idle}
        for connection in set(self._idle) - set(latest.values()):
            if monotonic() - connection.idle_since >= GIVE_BACK_AFTER:
                self._hang_up(connection)
        if len(self._idle) > len(latest):
            self._trimming = asyncio.get_running_loop().call_later(GIVE_BACK_AFTER, self._trim)

    def _hang_up(self, connection: EngineConnection) -> None:
        self._open.discard(connection)
        with suppress(ValueError):
            self._idle.remove(connection)
        connection.raw.terminate()
        self._released.set()


def execute(connection: RawConnection, query: str, *args: Any) -> Awaitable[str]:
    """Not `asyncpg.Connection.execute`, which would pass over a subclass's."""
    return connection.execute(query, *args)


class EngineDatabase:
    """Runs statements on the pool, each in a transaction of its own.

    With `waiting`, so many run at once, and each is tried again while locks are in its way.
    """

    def __init__(
        self, pool: EnginePool, timeouts: Timeouts, *, silence: float, waiting: int = 0
    ) -> None:
        self.timeouts = timeouts
        self._pool = pool
        self._silence = silence
        self._turns = asyncio.Semaphore(waiting) if waiting else None

    def run(
        self, work: Callable[..., Awaitable[Result]], *args: Any, atomic: bool | None = False
    ) -> Awaitable[Result]:
        """Calls `work(connection, *args)`. With `atomic`, all that it does commits together."""
        if self._turns:
            return self._run_in_turn(self._turns, work, args, atomic)
        return self._pool.run(work, args, self.timeouts, self._silence, atomic)

    def borrow(self, connection: Database) -> Database:
        """A caller's own connection, fit for this installation's statements."""
        return Borrowed(connection, self._pool.schema)

    async def execute(self, query: str, /, *args: Any) -> str:
        return await self.run(execute, query, *args)

    async def fetch(self, query: str, /, *args: Any) -> list[asyncpg.Record]:
        return await self.run(asyncpg.Connection.fetch, query, *args)

    async def fetchrow(self, query: str, /, *args: Any) -> asyncpg.Record | None:
        return await self.run(asyncpg.Connection.fetchrow, query, *args)

    async def fetchone(self, query: str, /, *args: Any) -> asyncpg.Record:
        """`fetchrow`, for a statement that always gives a row."""
        return (await self.fetch(query, *args))[0]

    async def fetchval(self, query: str, /, *args: Any) -> Any:
        return await self.run(asyncpg.Connection.fetchval, query, *args)

    async def _run_in_turn(
        self,
        turns: asyncio.Semaphore,
        work: Callable[..., Awaitable[Result]],
        args: tuple[Any, ...],
        atomic: bool | None,
    ) -> Result:
        while True:
            async with turns:
                with suppress(*CONTENTION):
                    return await self._pool.run(work, args, self.timeouts, self._silence, atomic)
