"""Tells the pools where work is: from hints at once, and from a survey of every track's head."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from time import monotonic

import anyio
import asyncpg

from postbox.database import Queries
from postbox.queues.limits.limiter import Limiter
from postbox.queues.runtime.alarm import Alarm
from postbox.queues.runtime.connections import EngineDatabase
from postbox.queues.runtime.listener import Hint, Listener
from postbox.queues.worker.slot_pool import SlotPool
from postbox.queues.worker.status import TROUBLE, DatabaseStatus
from postbox.queues.worker.suspects import SUSPECT
from postbox.queues.worker.tracks import LINGER, Track

sql = Queries(__file__)
RATE_WINDOW = 0.1  # seconds
HOT_REST = 20  # while jobs pour in, the pause after a survey is so many times as long as it took
CLOCK_JUMP = 0.5  # seconds
LATE_COMMITS = timedelta(seconds=1)  # how far behind the last survey a hinted job is looked for


class Surveyor:
    def __init__(
        self,
        db: EngineDatabase,
        pools: Sequence[SlotPool],
        listener: Listener,
        limiter: Limiter,
        status: DatabaseStatus,
        *,
        poll: float,
        read_controls: Callable[[], Awaitable[None]],
    ) -> None:
        self._db = db
        self._pools = pools
        self._listener = listener
        self._limiter = limiter
        self._status = status
        self._poll = poll
        self._read_controls = read_controls
        self._alarm = Alarm()
        self._lock = asyncio.Lock()
        self._pools_of: defaultdict[str, list[SlotPool]] = defaultdict(list)
        for pool in pools:
            for queue in pool.queues:
                self._pools_of[queue].append(pool)
        self._queues = list(self._pools_of)
        self._database_time = datetime.now(UTC)  # of the last survey
        self._surveyed_at = monotonic()
        self._controls_due = 0.0
        self._window_began = monotonic()
        self._claimed_before = dict.fromkeys(pools, 0)
        self.any_hot = False
        self.expects_work = False
        """Whether some jobs have yet to be given their turns."""

    def survey_soon(self) -> None:
        self._alarm.ring()

    def read_controls_soon(self) -> None:
        self._controls_due = 0
        self._alarm.ring()

    def hear(self, hint: Hint) -> None:
        if hint.queue is None:
            for gate in self._limiter.gates.values():
                gate.reopen()  # a hold may have been lifted
            self.read_controls_soon()
        elif hint.queue not in self._pools_of:
            return
        elif hint.name is None or hint.lane is None or hint.priority is None:
            self.survey_soon()
        else:
            for pool in self._pools_of[hint.queue]:
                self._wake_track(pool, hint.queue, hint.name, (hint.lane, hint.priority))

    def note_claims(self) -> None:
        """A pool that turns hot stops asking for hints, and needs quicker surveys instead."""
        if monotonic() - self._window_began > RATE_WINDOW and self._measure_rates():
            self.survey_soon()

    async def run(self) -> None:
        self.hear(Hint())
        try:
            while True:
                self._measure_rates()
                cool = [queue for pool in self._pools if not pool.is_hot for queue in pool.queues]
                self._listener.subscribe(self.hear, cool)
                try:
                    took = await self.survey()
                except TROUBLE as error:
                    self._status.report(error)
                    await anyio.sleep(min(0.25, self._poll))
                    continue
                self._status.report_success()
                await self._rest(took)
        finally:
            self._listener.unsubscribe(self.hear)

    async def survey(self) -> float:
        """Returns the seconds that it took."""
        async with self._lock:
            if monotonic() >= self._controls_due:
                self._controls_due = monotonic() + self._poll * 0.9
                await self._read_controls()
            began = monotonic()
            heads = await self._db.fetch(sql.survey, self._queues)
            self.expects_work = False
            if heads[0]["changed"]:
                await self._give_turns()
                began = monotonic()
                heads = await self._db.fetch(sql.survey, self._queues)
            now = monotonic()
            drift = heads[0]["now"] - self._database_now()
            if abs(drift.total_seconds()) > now - began + CLOCK_JUMP:
                self._forget_times()
            self._database_time = heads[0]["now"]
            self._surveyed_at = now
            self._update_tracks(heads, began, now)
            return monotonic() - began

    async def _give_turns(self) -> None:
        self.expects_work = await self._db.fetchval(sql.give_turns)
        if self.expects_work:
            self.survey_soon()

    async def _rest(self, took: float) -> None:
        if self.any_hot:
            await anyio.sleep(min(took * HOT_REST, self._poll))
            await self._alarm.sleep(min(max(took * HOT_REST, 0.005), self._poll))
        else:
            await anyio.sleep(min(took, self._poll))
            await self._alarm.sleep(self._poll)

    def _database_now(self) -> datetime:
        return self._database_time + timedelta(seconds=monotonic() - self._surveyed_at)

    def _wake_track(self, pool: SlotPool, queue: str, name: str, key: tuple[int, int]) -> None:
        now = monotonic()
        position = (self._database_time - LATE_COMMITS, 0)
        track = pool.track(queue, name, key, position)
        if track is None:
            return
        if track.due > now:
            track.head = (self._database_now(), 0)
            track.wake(position, now, now)
            pool.tracks.put(track, now)
        else:  # with a backlog it gets to the new job by itself, and must not be sent back for it
            track.wake(track.position, now, now)
        pool.alarm.ring()

    def _update_tracks(self, heads: list[asyncpg.Record], began: float, now: float) -> None:
        found: set[Track] = set()
        late = (self._database_time - LATE_COMMITS, 0)
        for _, lane, priority, queue, name, keyed, crashes, ready_at, job_id, _ in heads:
            if queue is None:
                continue
            wait = (ready_at - self._database_time).total_seconds()
            position = late if wait > 0 else (ready_at, job_id)
            for pool in self._pools_of[queue]:
                if track := pool.track(queue, name, (lane, priority), position):
                    found.add(track)
                    track.keyed = keyed
                    track.crashes = crashes if crashes >= SUSPECT else 0
                    track.head = (ready_at, job_id)
                    # A keyed track's head may be blocked, which is no news.
                    track.wake(position, now + wait, track.woken_at if keyed else now)
        for pool in self._pools:
            if not pool.tracks.by_key:
                continue
            pool.tracks.by_key = {
                track.key: track
                for track in pool.tracks
                if track in found or track.woken_at >= began or now - track.last_claimed_at < LINGER
            }
            pool.tracks.line_up_afresh(now)
            pool.alarm.ring()

    def _forget_times(self) -> None:
        """The database's clock has jumped, as it does when a test travels."""
        self._limiter.reset_gates()
        for pool in self._pools:
            for track in pool.tracks:
                track.rests_until = 0

    def _measure_rates(self) -> bool:
        """Returns whether any pool has turned hot or cool."""
        seconds = monotonic() - self._window_began
        if seconds <= RATE_WINDOW:
            return False
        changed = False
        for pool, before in self._claimed_before.items():
            was_hot = pool.is_hot
            pool.follow_rate((pool.claimed - before) / seconds)
            self._claimed_before[pool] = pool.claimed
            changed |= pool.is_hot != was_hot
        self.any_hot = any(pool.is_hot for pool in self._pools)
        self._window_began = monotonic()
        return changed
