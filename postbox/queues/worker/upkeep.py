"""The chores that every worker shares. Each runs by itself, so that none can hold up another."""

from __future__ import annotations

import math
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from time import monotonic

import anyio
import asyncpg

from postbox.database import Queries, to_json
from postbox.queues.runtime.alarm import Alarm
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool, execute
from postbox.queues.worker.lanes import Lane
from postbox.queues.worker.status import DatabaseStatus

sql = Queries(__file__)
STORE_EVERY = 2
FIRST_PRUNE_AFTER = 10
PRUNE_EVERY = 300
PRUNES_IN_HISTORY = 12  # at least, when jobs are kept only briefly
VACUUM_AFTER_JOBS = 50_000
VACUUM_AT_MOST_EVERY = 3
VACUUM_REST = 9  # times as long as it took


class Upkeep:
    def __init__(
        self,
        pool: EnginePool,
        status: DatabaseStatus,
        lanes: Sequence[Lane],
        store_logs: Callable[[], Awaitable[None]],
    ) -> None:
        self._db = EngineDatabase(pool, PATIENT, silence=600)
        self._status = status
        self._lanes = lanes
        self._store_logs = store_logs
        self._history = math.inf

    async def agree_on_history(self, configured: float | None) -> None:
        """A worker that was given no time to keep jobs for follows the installation's."""
        if configured is not None:
            await self._db.execute(sql.keep_history_for, configured)
        self._history = await self._db.fetchval(sql.history)

    async def store_regularly(self) -> None:
        while True:
            await anyio.sleep(STORE_EVERY)
            await self.store()

    async def store(self) -> None:
        with self._status.reporting("figures for the charts were not stored"):
            await self._store_counts()
        with self._status.reporting("jobs' logs were not stored"):
            await self._store_logs()

    async def prune_regularly(self) -> None:
        pause = FIRST_PRUNE_AFTER
        while True:
            await anyio.sleep(min(pause, self._history / PRUNES_IN_HISTORY))
            pause = PRUNE_EVERY
            # After a lock, as of a long reader, the next round will do.
            with (
                self._status.reporting("nothing is pruned"),
                suppress(asyncpg.LockNotAvailableError),
            ):
                await self.agree_on_history(None)
                await self._db.execute(sql.prune)
                await self._db.execute(sql.prune_history)

    async def vacuum_regularly(self, claimed: Callable[[], int]) -> None:
        """Autovacuum looks once a minute, in which a busy worker leaves millions of dead rows."""
        vacuumed = 0
        took = 0.0
        while True:
            await anyio.sleep(max(VACUUM_AT_MOST_EVERY, VACUUM_REST * took))
            began = monotonic()
            if claimed() - vacuumed >= VACUUM_AFTER_JOBS:
                vacuumed = claimed()
                with self._status.reporting("the queue was not vacuumed"):
                    await self._db.run(execute, sql.vacuum, atomic=None)
            took = monotonic() - began

    async def _store_counts(self) -> None:
        rows = [
            {"queue": lane.slots.queue, "name": lane.name, **asdict(lane.take_counts())}
            for lane in self._lanes
            if lane.counts.started or lane.counts.ended
        ]
        if rows:
            await self._db.execute(sql.count, socket.gethostname(), to_json(rows))


class Scheduler:
    """Fires schedules when the database has said that the next one is due."""

    def __init__(
        self,
        tick: Callable[[], Awaitable[int]],
        status: DatabaseStatus,
        ticked: Callable[[], None],
    ) -> None:
        self._tick = tick
        self._status = status
        self._ticked = ticked
        self._alarm = Alarm()
        self._lock = anyio.Lock()
        self._due = math.inf
        self._rests_until = 0.0

    def plan(self, seconds: float | None) -> None:
        self._due = math.inf if seconds is None else max(monotonic() + seconds, self._rests_until)
        self._alarm.ring()

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(self._due - monotonic())
            await self.tick_if_due()

    async def tick_if_due(self) -> None:
        async with self._lock:
            if monotonic() < self._due:
                return
            self._due = math.inf
            fired = 0
            with self._status.reporting("schedules are paused"):
                fired = await self._tick()
            # One that someone's transaction holds up stays due.
            self._rests_until = 0 if fired else monotonic() + 0.25
            self._ticked()
