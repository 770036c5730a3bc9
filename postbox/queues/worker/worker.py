"""One worker's life: it registers, runs its pools, and stops without losing a job."""

from __future__ import annotations

import asyncio
import logging
import math
import resource
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Literal

import anyio
import asyncpg
import orjson

from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.options import Group, WorkOptions
from postbox.queues.worker.claims import Claimant
from postbox.queues.worker.lease import Lease, exit_now
from postbox.queues.worker.pool import Pool
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.slots import Slots
from postbox.queues.worker.surveyor import Surveyor
from postbox.queues.worker.suspects import Suspects
from postbox.queues.worker.tracks import Lane, Track
from postbox.queues.worker.upkeep import Upkeep

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

log = logging.getLogger("postbox.worker")
Ending = Literal["stopped", "restart", "empty", "max_jobs", "max_time", "max_memory"]
LAST_WORDS = 3  # seconds for outcomes to commit, and for interrupted handlers to clean up


class Worker:
    lease: Lease
    claimant: Claimant

    def __init__(self, box: Postbox, groups: Sequence[Group], options: WorkOptions) -> None:
        self.box = box
        self.options = options
        self.poll = max(to_seconds(options.poll, "poll"), 0.01)
        self.pools = [Pool(self, group) for group in groups]
        self.recorder = Recorder(box, self._recorded, self.report)
        self.surveyor = Surveyor(self)
        self.upkeep = Upkeep(self)
        self.suspects = Suspects(self._held, lambda: self._busy)
        kinds = box.registry.by_any_name
        self.missing = {name: why for name, kind in kinds.items() if (why := kind.cls.missing(box.deps_for(kind)))}
        schedules = box.registry.schedules if options.schedules else {}
        self.schedule_names = [name for name, schedule in schedules.items() if schedule.job not in self.missing]
        self.paused: frozenset[str] = frozenset()
        self.released_at = 0.0
        self._sizes: dict[str, int] = {}
        self._jobs_left = options.max_jobs or math.inf
        self._claiming = 0
        self._claiming_suspect = False
        self._troubles: set[str] = set()
        self._troubled_at = 0.0
        self._ending: Ending | None = None
        self._ended = asyncio.Event()
        self._cancelled = False
        self._life: asyncio.Task[None] | None = None

    async def run(self, stop: anyio.Event | asyncio.Event | None) -> Ending:
        """Cancelling puts running jobs back at once. Setting `stop` lets them finish first."""
        await self.box.record()
        await self._register()
        # A task of its own, so that the caller's cancellation reaches the jobs only by way of an orderly stop.
        self._life = asyncio.create_task(self._live(stop), name="postbox worker")
        try:
            await asyncio.shield(self._life)
        finally:
            await self.close()
        return self._ending or "stopped"

    async def close(self) -> None:
        """Puts running jobs back now."""
        if self._life and not self._life.done():
            self._cancelled = True
            self.end("stopped")
            with anyio.CancelScope(shield=True):
                await asyncio.shield(self._life)

    def end(self, why: Ending) -> None:
        self._ending = self._ending or why
        self._ended.set()

    # What the pools ask and tell.

    def room(self) -> float:
        """Claiming pauses while as many outcomes as there are slots await their commit, or one that halts a flow."""
        if self._ending or self._claiming_suspect or self.recorder.halts_flow or not self.lease.safe:
            return 0
        if self.recorder.pending > sum(pool.size for pool in self.pools):
            return 0
        return self._jobs_left - self._claiming

    @contextmanager
    def claiming(self, calls: int, *, alone: bool = False) -> Iterator[None]:
        self._claiming += calls
        self._claiming_suspect |= alone
        try:
            yield
        finally:
            self._claiming -= calls
            if alone or self.options.max_jobs:
                self._claiming_suspect &= not alone
                self._ring_pools()

    def started(self, calls: list[Context], track: Track) -> None:
        self.suspects.started(calls, track.crashes)
        self.surveyor.note_claims()
        self._jobs_left -= len(calls)
        if self._jobs_left <= 0:
            self.end("max_jobs")
        if not self.lease.safe:  # the answer was so late that others may have these jobs by now
            self.lease_changed()

    def weight(self, lane: Lane | None, group: Group) -> float:
        """What one job adds to its queue's claim on slots."""
        known = self.upkeep.run_seconds
        if group.strategy == "size" or not known:
            return 1
        return max(known[lane] if lane in known else sum(known.values()) / len(known), 1e-6)

    def obey(self, orders: asyncpg.Record) -> None:
        self.paused = frozenset(orders["paused"])
        if self._sizes != (sizes := orjson.loads(orders["sizes"] or "{}")):
            self._sizes = sizes
            for pool in self.pools:
                pool.resize(sizes)
        self.box.limits.follow(orjson.loads(orders["rules"] or "{}"))
        for pool in self.pools if orders["cancelled"] else ():
            pool.slots.cancel(set(orders["cancelled"]))
        if orders["stop_asked"]:
            self.end("restart")
        self._check_memory()
        self.upkeep.plan(reap=orders["any_expired"], next_tick=orders["next_tick"])

    def report(self, error: Exception | None) -> None:
        """Logs trouble with the database when it begins, changes and ends."""
        if error:
            self._troubled_at = monotonic()
            if (trouble := self.box.mask(str(error))) not in self._troubles:
                self._troubles.add(trouble)
                log.warning("work is paused: %s", trouble)
        elif self._troubles and monotonic() - self._troubled_at > 1:  # reads may work while writes do not
            self._troubles.clear()
            log.info("the database works again")

    # What the lease's thread asks and tells.

    def lease_changed(self) -> None:
        if not self.lease.safe:
            for pool in self.pools:
                pool.slots.interrupt_all(cleanup=self.lease.seconds / 20)
        self._ring_pools()

    def latest_deadline(self) -> float | None:
        return max((ctx.deadline for ctx in self._held()), default=None)

    def describe_pools(self) -> object:
        return [
            {
                "name": pool.group.name,
                "balance": pool.group.balance,
                "slots": pool.size,
                "queues": [
                    {"queue": each.queue, "slots": each.cap, "running": each.held} for each in pool.shares.values()
                ],
            }
            for pool in self.pools
        ]

    @property
    def _busy(self) -> bool:
        return bool(self._claiming or self.recorder.pending or any(pool.held for pool in self.pools))

    def _held(self) -> Iterator[Context]:
        for pool in self.pools:
            if pool.held:
                yield from pool.slots.held()

    def _known_ids(self) -> Iterator[int]:
        yield from self.recorder.ids()
        for ctx in self._held():
            yield from ctx.ids

    def _ring_pools(self) -> None:
        for pool in self.pools:
            if pool.tracks:
                pool.alarm.ring()

    def _recorded(self, lanes: set[Lane], queued_more: bool) -> None:
        if limits := {name for lane in lanes for name in lane.kind.limits}:
            self.released_at = monotonic()
            for pool in self.pools:
                pool.release(limits)
        if queued_more and any(pool.hot for pool in self.pools):
            self.surveyor.hurry()
        self._check_memory()
        self._ring_pools()

    def _check_memory(self) -> None:
        if self.options.max_memory:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            if peak > self.options.max_memory:
                self.end("max_memory")

    async def _register(self) -> None:
        lease = Lease(self.box.url, to_seconds(self.options.lease, "lease"), self)
        queues = [queue for pool in self.pools for queue in pool.shares]
        names = [name for name, kind in self.box.registry.by_any_name.items() if not kind.cls.remote]
        await lease.begin(self.box.links.claims, queues, names, self.missing)
        self.lease = lease
        self.claimant = Claimant(self.box.links.claims, lease.process, self._known_ids)
        self.recorder.begin(lease.process)

    async def _live(self, stop: anyio.Event | asyncio.Event | None) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                for pool in self.pools:
                    pool.slots = Slots(tasks, self.recorder, pool.alarm.ring)
                    tasks.start_soon(pool.run)
                    if pool.group.balance == "auto" and len(pool.shares) > 1:
                        tasks.start_soon(pool.rebalance)
                for chore in (
                    self.recorder.run,
                    self.recorder.run_blocked,
                    self.surveyor.run,
                    self.upkeep.run,
                    self.upkeep.vacuum,
                    self._rejoin,
                ):
                    tasks.start_soon(chore)
                tasks.start_soon(self._end_when_empty if self.options.until_empty else anyio.sleep_forever)
                tasks.start_soon(self._end_on, stop)
                await self._ended.wait()
                await self._wind_down(stop)
                tasks.cancel_scope.cancel()
        finally:
            self.lease.stop()

    async def _end_on(self, stop: anyio.Event | asyncio.Event | None) -> None:
        most = self.options.max_time
        with anyio.move_on_after(None if most is None else to_seconds(most, "max_time")) as waiting:
            await (stop.wait() if stop else anyio.sleep_forever())
        self.end("max_time" if waiting.cancelled_caught else "stopped")

    async def _end_when_empty(self) -> None:
        """Empty is a fresh survey after which nothing could be claimed, with no rate about to let more through."""
        while True:
            await _until(lambda: not self._busy and all(pool.alarm.asleep for pool in self.pools))
            before = [pool.claimed for pool in self.pools]
            try:
                await self.surveyor.look()
                await self.upkeep.do_what_is_due()
                await self.surveyor.look()
            except DatabaseAway:
                await anyio.sleep(0.25)
                continue
            await _until(lambda: all(pool.alarm.asleep for pool in self.pools))
            if before == [pool.claimed for pool in self.pools] and not any(pool.expects_work() for pool in self.pools):
                self.end("empty")
                return

    async def _rejoin(self) -> None:
        """After the lease was lost, goes on under a new id once nothing of the old one is left."""
        while True:
            await anyio.sleep(self.lease.seconds / 10)
            if self.lease.lost and not self._busy and not self._ending:
                log.warning("this process was taken for dead, and its jobs were given to others")
                lost = self.lease
                with suppress(DatabaseAway):
                    await self._register()
                    lost.stop()
                    self._ring_pools()

    async def _wind_down(self, stop: anyio.Event | asyncio.Event | None) -> None:
        """A worker that ends of its own accord waits for its jobs, however long they take."""

        def idle() -> bool:
            return not self._claiming and not any(pool.held for pool in self.pools)

        await _until(lambda: idle() or self._cancelled or bool(stop and stop.is_set()))
        await _until(lambda: idle() or self._cancelled, to_seconds(self.options.grace, "grace"))
        await _until(lambda: not self._claiming, LAST_WORDS)
        for pool in self.pools:
            pool.slots.interrupt_all()
        stuck = not await _until(
            lambda: not any(pool.held for pool in self.pools), math.inf if self._cancelled else LAST_WORDS
        )
        await _until(lambda: not self.recorder.pending, LAST_WORDS)
        await _until(lambda: not self.recorder.pending or not self.lease.current, 10 * LAST_WORDS)
        with anyio.move_on_after(LAST_WORDS), suppress(DatabaseAway):
            await self.upkeep.store_counts()
            await self.lease.leave(self.box.links.upkeep, after=1 if stuck else 0)
            await self.box.logs.store()
            await self.box.events.finish()
        if stuck:
            exit_now("a job did not stop within the grace period")


async def _until(condition: Callable[[], bool], patience: float = math.inf) -> bool:
    began = monotonic()
    while not condition():
        waited = monotonic() - began
        if waited >= patience:
            return False
        await anyio.sleep(min(0.001 + waited / 20, 0.05))
    return True
