"""Where callers wait for remote jobs without holding a connection."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from postbox.database import Database, Queries
from postbox.queues.errors import DatabaseAway
from postbox.queues.runtime.alarm import Alarm
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.listener import Hint, Listener

sql = Queries(__file__)
POLL = 1


class WaitingRoom:
    """However many wait, one task watches the database, and wakes them one at a time."""

    def __init__(
        self,
        db: Database,
        listener: Listener,
        background: Background,
        queues: list[str],
        names: list[str],
    ) -> None:
        self._db = db
        self._listener = listener
        self._background = background
        self._queues = queues
        self._names = names
        self._waiters: dict[asyncio.Future[None], None] = {}
        self._alarm = Alarm()
        self._is_watching = False

    async def wait(self, timeout: float) -> bool:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = None
        if not self._is_watching:
            self._is_watching = True
            self._background.start(self._watch)
        try:
            await asyncio.wait([waiter], timeout=timeout)
            return waiter.done()
        finally:
            self._waiters.pop(waiter, None)
            if not self._waiters:
                self._alarm.ring()

    def wake_one(self) -> None:
        if waiter := next(iter(self._waiters), None):
            del self._waiters[waiter]
            waiter.set_result(None)

    def _hear(self, hint: Hint) -> None:
        if hint.queue is None or hint.queue in self._queues:
            self._alarm.ring()

    async def _watch(self) -> None:
        self._listener.subscribe(self._hear, self._queues)
        try:
            while self._waiters:
                with suppress(DatabaseAway):
                    if await self._db.fetchval(sql.any_due, self._queues, self._names):
                        self.wake_one()
                if self._waiters:
                    await self._alarm.sleep(POLL)
        finally:
            self._is_watching = False
            self._listener.unsubscribe(self._hear)
