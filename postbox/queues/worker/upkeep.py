"""The chores that every worker shares: dead processes' jobs, schedules, figures for charts, and pruning."""

from __future__ import annotations

import math
import socket
from contextlib import suppress
from dataclasses import asdict
from time import monotonic
from typing import TYPE_CHECKING

import anyio
import asyncpg

from postbox.database import Queries, SchemaTooNew, to_json
from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.listener import Hint
from postbox.queues.worker.alarm import Alarm
from postbox.queues.worker.tracks import Counts, Lane

if TYPE_CHECKING:
    from postbox.queues.worker.worker import Worker

sql = Queries(__file__)
COUNT_EVERY = 2
PRUNE_EVERY = 300
VACUUM_AFTER_JOBS = 50_000
VACUUM_AT_MOST_EVERY = 3


class Upkeep:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._link = worker.box.links.upkeep
        self._alarm = Alarm()
        self._lock = anyio.Lock()
        self._history = to_seconds(worker.options.history, "history")
        self.too_new: SchemaTooNew | None = None
        self._reap = False
        self._tick_due = math.inf
        self._count_due = monotonic() + COUNT_EVERY
        self._prune_due = monotonic() + min(10, self._history / 12)
        self.run_seconds: dict[Lane, float] = {}
        """How long each lane's jobs have taken lately."""

    def plan(self, *, reap: bool, next_tick: float | None) -> None:
        self._reap |= reap
        self._tick_due = math.inf if next_tick is None else monotonic() + next_tick
        self._alarm.ring()

    async def run(self) -> None:
        while True:
            await self._alarm.sleep(self._tick_due - monotonic())
            try:
                await self.do_what_is_due()
            except (DatabaseAway, asyncpg.PostgresError) as error:
                self._worker.report(error)

    async def watch_schema(self) -> None:
        """Stops the worker if a breaking upgrade began while it was cut off or frozen."""
        while not self.too_new:
            await anyio.sleep(self._worker.lease.seconds / 2)
            try:
                await self._worker.box.migrations.refuse_newer_schema(self._link)
            except SchemaTooNew as error:
                self.too_new = error
                self._worker.shutdown.hurry()
            except (DatabaseAway, asyncpg.PostgresError) as error:
                self._worker.report(error)

    async def vacuum(self) -> None:
        """Autovacuum looks once a minute, in which a busy worker leaves millions of dead rows. This takes at most a
        tenth of the time."""
        vacuumed, took = 0, 0.0
        while True:
            await anyio.sleep(max(VACUUM_AT_MOST_EVERY, 9 * took))
            claimed, began = sum(pool.claimed for pool in self._worker.pools), monotonic()
            if claimed - vacuumed >= VACUUM_AFTER_JOBS:
                vacuumed = claimed
                with suppress(DatabaseAway, asyncpg.PostgresError):
                    await self._worker.box.links.vacuum.fetch(sql.vacuum)
            took = monotonic() - began

    async def do_what_is_due(self) -> None:
        async with self._lock:
            await self._do_what_is_due()

    async def _do_what_is_due(self) -> None:
        worker, now = self._worker, monotonic()
        await worker.claimant.resolve_doubt()
        if self._reap and worker.lease.may_judge_others:
            self._reap = False
            if await self._link.fetchval(sql.reap, worker.lease.seconds):
                worker.surveyor.hurry()
        if now >= self._tick_due:
            self._tick_due = math.inf
            await worker.box.schedules.tick(worker.schedule_names)
            worker.surveyor.hear(Hint())  # for the next tick's time
        if now >= self._count_due:
            await self.store_counts()
            await worker.box.logs.store()
        if now >= self._prune_due:
            self._prune_due = now + min(PRUNE_EVERY, self._history / 12)
            await self._link.fetch(sql.prune, self._history)
            with suppress(asyncpg.LockNotAvailableError):  # a long reader; the next round will do
                await self._link.fetch(sql.prune_history, self._history)

    async def store_counts(self) -> None:
        self._count_due = monotonic() + COUNT_EVERY
        rows = []
        for lane in [
            lane
            for pool in self._worker.pools
            for lane in pool.lanes.values()
            if lane.counts != Counts()
        ]:
            counts, lane.counts = lane.counts, Counts()
            rows.append({"queue": lane.share.queue, "name": lane.name, **asdict(counts)})
            if runs := counts.succeeded + counts.retried + counts.failed:
                self.run_seconds[lane] = counts.run_seconds / runs
        if rows:
            await self._link.fetch(sql.count, socket.gethostname(), to_json(rows))
