"""The pool that handlers and producers share. Its connections keep the server's settings."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

import asyncpg

from postbox.database import Pool, create_pool

GIVE_BACK_AFTER = 5  # seconds for which an idle connection stays open
_FATAL = re.compile(rb"\0VFATAL\0C(\w{5})\0M([^\0]*)")

if TYPE_CHECKING:
    _Connection = asyncpg.Connection[asyncpg.Record]
else:
    _Connection = asyncpg.Connection


class LastMessage(asyncio.Protocol):
    """Keeps what the server last sent. asyncpg drops an error that comes between statements."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._protocol: Any = transport.get_protocol()
        self._data = b""
        transport.set_protocol(self)

    @property
    def fatal_error(self) -> Exception | None:
        """Why the server hung up, if it said."""
        if found := _FATAL.search(self._data):
            fields = {"C": found[1].decode(), "M": found[2].decode(errors="replace")}
            return asyncpg.PostgresError.new(fields)
        return None

    def data_received(self, data: bytes) -> None:
        # A pooler follows the server's reason for hanging up with a vaguer one of its own.
        if not (self._data.startswith(b"E") and _FATAL.search(self._data)):
            self._data = data
        self._protocol.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._protocol.connection_lost(error)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()


class HandlerConnection(_Connection):
    __slots__ = ("last_message",)

    def __init__(self, protocol: Any, transport: asyncio.Transport, *args: Any) -> None:
        super().__init__(protocol, transport, *args)
        self.last_message = LastMessage(transport)

    async def commit_after(self, statement: str) -> None:
        """Ends the open `transaction()` in one round trip, unless the statement fails."""
        self._top_xact = None
        await self.execute(f"{statement}; commit")

    async def roll_back(self) -> None:
        self._top_xact = None
        await self.execute("rollback")


def release_at_once(connection: Any) -> Awaitable[None]:
    """`Pool.release` for a connection that is idle, and so has nothing to wait for.

    That would start a task to shield, which costs a tenth of a job with a transaction.
    """
    connection._on_release()
    released: Awaitable[None] = connection._holder.release(None)
    return released


async def create_handler_pool(url: str, size: int) -> Pool:
    return await create_pool(
        url,
        size=size,
        connection_class=HandlerConnection,
        max_inactive_connection_lifetime=GIVE_BACK_AFTER,
    )
