"""Tells the pools where work is: from hints at once, and from the index's head as often as is cheap."""

from __future__ import annotations

import asyncio
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import TYPE_CHECKING

import anyio
import asyncpg

from postbox.database import Queries
from postbox.queues.errors import DatabaseAway
from postbox.queues.listener import Hint
from postbox.queues.worker.alarm import Alarm
from postbox.queues.worker.pool import Pool
from postbox.queues.worker.suspects import SUSPECT
from postbox.queues.worker.tracks import LINGER

if TYPE_CHECKING:
    from postbox.queues.worker.worker import Worker

sql = Queries(__file__)
HOT_RATE = 2_000  # jobs a second
HOT_WINDOW = 0.1
LATE_COMMITS = timedelta(seconds=1)  # how far behind the last survey a hinted job is looked for


class Surveyor:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._alarm = Alarm()
        self._lock = asyncio.Lock()
        self._queues = list({queue for pool in worker.pools for queue in pool.shares})
        self._surveyed_at = datetime.now(UTC)  # by the database's clock
        self._surveyed = monotonic()
        self._orders_due = 0.0
        self._window_began = monotonic()
        self._claimed_before = dict.fromkeys(worker.pools, 0)

    def database_now(self) -> datetime:
        return self._surveyed_at + timedelta(seconds=monotonic() - self._surveyed)

    def hurry(self) -> None:
        self._alarm.ring()

    def hear(self, hint: Hint) -> None:
        if hint.queue is None:
            self._orders_due = 0
            for gate in self._worker.box.limits.gates.values():
                gate.close(0)  # a hold may have been lifted
        elif hint.queue not in self._queues:
            return
        if hint.queue is None or hint.name is None or hint.lane is None or hint.priority is None:
            self.hurry()
            return
        now, position = monotonic(), (self._surveyed_at - LATE_COMMITS, 0)
        for pool in self._worker.pools:
            key = (hint.lane, hint.priority)
            idle = key not in pool.tracks or pool.tracks[key].due > now
            if track := pool.track(hint.queue, hint.name, key, position):
                if idle:
                    track.head = (self.database_now(), 0)
                # A track with a backlog gets to the new job by itself, and must not be sent back for it.
                track.tell(position if idle else track.position, now, now)
                pool.alarm.ring()

    def note_claims(self) -> None:
        """A pool that turns hot stops asking for hints, and needs quicker surveys instead."""
        if monotonic() - self._window_began > HOT_WINDOW and self._measure_heat():
            self.hurry()

    async def run(self) -> None:
        worker = self._worker
        self.hear(Hint())
        try:
            while True:
                self._measure_heat()
                worker.box.listener.subscribe(
                    self.hear, [q for pool in worker.pools if not pool.hot for q in pool.shares]
                )
                try:
                    took = await self.look()
                except (DatabaseAway, asyncpg.PostgresError) as error:
                    worker.report(error)
                    await anyio.sleep(min(0.25, worker.poll))
                    continue
                worker.report(None)
                hot = any(pool.hot for pool in worker.pools)
                await anyio.sleep(min(took * (20 if hot else 1), worker.poll))
                await self._alarm.sleep(
                    min(max(took * 20, 0.005), worker.poll) if hot else worker.poll
                )
        finally:
            worker.box.listener.unsubscribe(self.hear)

    async def look(self) -> float:
        """Returns the seconds that the survey took."""
        worker, link = self._worker, self._worker.box.links.surveys
        async with self._lock:
            if monotonic() >= self._orders_due:
                self._orders_due = monotonic() + worker.poll * 0.9
                worker.obey(
                    await link.fetchrow(sql.orders, worker.lease.process, worker.schedule_names)
                )
            began = monotonic()
            rows = await link.fetch(sql.survey, self._queues)
            if (
                abs((rows[0]["now"] - self.database_now()).total_seconds())
                > monotonic() - began + 0.5
            ):
                self._forget_times()
            self._surveyed_at, self._surveyed = rows[0]["now"], monotonic()
            for pool in worker.pools:
                self._update(pool, [row for row in rows if row["queue"] in pool.shares], began)
            return monotonic() - began

    def _update(self, pool: Pool, heads: list[asyncpg.Record], began: float) -> None:
        now, found = monotonic(), set()
        for head in heads:
            key, place = (head["lane"], head["priority"]), (head["ready_at"], head["id"])
            position = (
                min(place, (self._surveyed_at - LATE_COMMITS, 0))
                if place[0] > self._surveyed_at
                else place
            )
            if track := pool.track(head["queue"], head["name"], key, position):
                found.add(key)
                track.keyed, track.crashes = (
                    head["keyed"],
                    head["crashes"] if head["crashes"] >= SUSPECT else 0,
                )
                if not track.keyed:
                    track.head = place
                track.tell(
                    position,
                    now + (place[0] - self._surveyed_at).total_seconds(),
                    track.told_at if track.keyed else now,
                )
        for key, track in list(pool.tracks.items()):
            if key not in found and track.told_at < began and now - track.fruitful_at > LINGER:
                del pool.tracks[key]
        if found:
            pool.alarm.ring()

    def _forget_times(self) -> None:
        """The database's clock has jumped, as it does when a test travels."""
        for gate in self._worker.box.limits.gates.values():
            gate.reset()
        for pool in self._worker.pools:
            for track in pool.tracks.values():
                track.rests_until = 0

    def _measure_heat(self) -> bool:
        """Returns whether any pool has changed."""
        seconds, changed = monotonic() - self._window_began, False
        if seconds > HOT_WINDOW:
            for pool, before in self._claimed_before.items():
                hot = pool.claimed - before > HOT_RATE * seconds
                changed, pool.hot, self._claimed_before[pool] = (
                    changed or hot != pool.hot,
                    hot,
                    pool.claimed,
                )
            self._window_began = monotonic()
        return changed
