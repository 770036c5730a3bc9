"""Hears of new work through NOTIFY. It only saves time: polling alone is correct."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import asyncpg
import orjson

from postbox.database import Queries, connect
from postbox.database.connections import is_behind_pooler
from postbox.database.installations import schema_of
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import ANY_TROUBLE

sql = Queries(__file__)
log = logging.getLogger("postbox.listener")
PROBE_EVERY = 5  # an idle connection notices nothing when the network drops it


class Hint(NamedTuple):
    """Where to look for work. No name means the whole queue; no queue means everything."""

    queue: str | None = None
    name: str | None = None
    lane: int | None = None
    priority: int | None = None


class Listener:
    def __init__(self, url: str, background: Background) -> None:
        self._background = background
        self._url = url
        self._id = secrets.randbits(63)
        self._subscribers: dict[Callable[[Hint], None], frozenset[str]] = {}
        self._changed = asyncio.Event()
        self._is_started = False

    def subscribe(self, callback: Callable[[Hint], None], queues: Collection[str]) -> None:
        """Name the queues that producers must notify. Call it again to change them."""
        if self._subscribers.get(callback) != frozenset(queues):
            self._subscribers[callback] = frozenset(queues)
            self._changed.set()
        if not self._is_started:
            self._is_started = True
            self._background.start(self._run)

    def unsubscribe(self, callback: Callable[[Hint], None]) -> None:
        self._subscribers.pop(callback, None)
        self._changed.set()

    def tell(self, hint: Hint) -> None:
        for callback in list(self._subscribers):
            callback(hint)

    async def _run(self) -> None:
        while True:
            try:
                connection = await connect(self._url)
                try:
                    await self._listen(connection)
                finally:
                    connection.terminate()
            except ANY_TROUBLE as error:
                log.debug("not listening, so only polling: %r", error)
                await asyncio.sleep(1)

    async def _listen(self, connection: asyncpg.Connection[asyncpg.Record]) -> None:
        if not is_behind_pooler(self._url):
            await connection.execute(sql.set_up_session)
        connection.add_termination_listener(lambda _: self._changed.set())
        waiting_on: frozenset[str] | None = None
        while True:
            self._changed.clear()
            wanted = frozenset[str]().union(*self._subscribers.values())
            timer = asyncio.get_running_loop().call_later(PROBE_EVERY, connection.terminate)
            await connection.add_listener(schema_of(self._url), self._hear)
            await connection.execute(sql.wait_on, self._id, list(wanted))
            timer.cancel()
            if waiting_on is None or wanted - waiting_on:
                self.tell(Hint())  # for what came while nobody waited
            waiting_on = wanted
            with suppress(TimeoutError):
                async with asyncio.timeout(PROBE_EVERY):
                    await self._changed.wait()

    def _hear(self, connection: object, pid: int, channel: str, payload: object) -> None:
        with suppress(ValueError, TypeError):  # anyone may notify the channel
            self.tell(Hint(*orjson.loads(str(payload))))
