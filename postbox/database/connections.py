"""Opening connections. There are no JSON codecs: json and jsonb go in and come out as text."""

from __future__ import annotations

import socket
import sys
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import asyncpg

from postbox.database.hosts import connect_to_url
from postbox.database.installations import DEFAULT_SCHEMA, renaming_class, schema_of

if TYPE_CHECKING:
    Connection: TypeAlias = (
        asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    )
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection = asyncpg.Connection
    Pool = asyncpg.Pool

CONNECT_TIMEOUT = 5
SILENCE = 30  # seconds after which a connection whose other end has vanished is given up
_pooled_urls: set[str] = set()

UNREACHABLE: tuple[type[Exception], ...] = (
    OSError,  # refused, reset, timed out, or a name that does not resolve
    asyncpg.PostgresConnectionError,
    asyncpg.CannotConnectNowError,
    asyncpg.AdminShutdownError,
    asyncpg.CrashShutdownError,
    asyncpg.InsufficientResourcesError,  # no connection slot, disk or memory left
    asyncpg.ReadOnlySQLTransactionError,  # a former primary, after a failover
)
"""The database is away, and the same statement may work later."""


class Database(Protocol):
    """A pool or a connection."""

    async def execute(self, query: str, /, *args: Any) -> str: ...
    async def fetch(self, query: str, /, *args: Any) -> list[asyncpg.Record]: ...
    async def fetchrow(self, query: str, /, *args: Any) -> asyncpg.Record | None: ...
    async def fetchval(self, query: str, /, *args: Any) -> Any: ...


async def connect(url: str, **options: Any) -> asyncpg.Connection[asyncpg.Record]:
    """Open a connection in UTC. `options` go to asyncpg."""
    settings = {
        "application_name": "postbox",
        "timezone": "UTC",
        **options.pop("server_settings", {}),
    }
    options = {"timeout": CONNECT_TIMEOUT, "server_settings": settings, **options}
    if url in _pooled_urls:
        # A pooler may hand each transaction to another server process, which lacks our prepared
        # statements.
        return await _open(url, {**options, "statement_cache_size": 0})
    connection = await _open(url, options)
    try:
        if not await is_pooled(connection):
            return connection
    except BaseException:
        connection.terminate()
        raise
    _pooled_urls.add(url)
    await connection.close()
    return await connect(url, **options)


async def _open(url: str, options: dict[str, Any]) -> asyncpg.Connection[asyncpg.Record]:
    schema = schema_of(url)
    if schema != DEFAULT_SCHEMA:
        base = options.get("connection_class", asyncpg.Connection)
        options = options | {"connection_class": renaming_class(base, schema)}
    try:
        connection = await connect_to_url(url, **options)
    except asyncpg.ObjectNotInPrerequisiteStateError as error:  # closed for maintenance
        raise ConnectionRefusedError(str(error)) from None
    _give_up_on_silence(connection)
    return connection


def _give_up_on_silence(connection: Any) -> None:
    """Makes a statement fail once a firewall or a dead host drops its packets.

    Otherwise it would wait for ever. A statement that is only slow is unharmed.
    """
    tcp = connection._transport.get_extra_info("socket")  # asyncpg has no option for this
    if tcp.family == socket.AF_UNIX:
        return
    tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, max(1, SILENCE // 3))
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, max(1, SILENCE // 6))
        # Bounds both unanswered probes and unacknowledged data.
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENCE * 1000)


async def is_pooled(connection: Connection) -> bool:
    """Whether a pooler such as PgBouncer is in between.

    It makes up the process id that it tells its clients.
    """
    status = await connection.execute(
        f"select where pg_backend_pid() = {connection.get_server_pid():d}", timeout=CONNECT_TIMEOUT
    )
    return status == "SELECT 0"


def is_behind_pooler(url: str) -> bool:
    """As far as the connections so far have shown."""
    return url in _pooled_urls


def is_read_only(connection: Connection) -> bool:
    settings = connection.get_settings()
    is_standby = getattr(settings, "in_hot_standby", None) == "on"
    return is_standby or getattr(settings, "default_transaction_read_only", None) == "on"


async def create_pool(url: str, *, size: int, **options: Any) -> Pool:
    """A pool that connects on first use."""
    options |= {"connect": connect, "reset": _keep_session}
    pool: Pool = await asyncpg.create_pool(url, min_size=0, max_size=size, **options)
    return pool


async def _keep_session(connection: Connection) -> None:
    """Skips asyncpg's reset query, a round trip on every release. It still rolls back."""
    if is_read_only(connection):  # it would stay so after the database takes writes again
        connection.terminate()
