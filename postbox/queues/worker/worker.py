"""One worker's life: it registers, runs its pools and chores, and passes on what they tell each other."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING

import anyio
import asyncpg
import orjson

from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.kinds import Kind
from postbox.queues.options import Group, WorkOptions
from postbox.queues.worker.claims import Claimant
from postbox.queues.worker.lease import Lease
from postbox.queues.worker.pool import Pool
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.shutdown import Ending, Shutdown, Stop
from postbox.queues.worker.slots import Slots
from postbox.queues.worker.surveyor import Surveyor
from postbox.queues.worker.suspects import Suspects
from postbox.queues.worker.tracks import Lane, Track
from postbox.queues.worker.upkeep import Upkeep

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

log = logging.getLogger("postbox.worker")
OUTCOMES_PER_SLOT = (
    2  # one being committed and one gathered, so that claims need not wait for either
)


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
        self.shutdown = Shutdown(self)
        self.suspects = Suspects(self._held, lambda: self.busy)
        kinds = box.registry.by_any_name
        self.missing = {
            name: why
            for name, kind in kinds.items()
            if (why := kind.cls.missing(box.deps_for(kind)))
        }
        schedules = box.registry.schedules if options.schedules else {}
        self.schedule_names = [
            name for name, schedule in schedules.items() if schedule.job not in self.missing
        ]
        self.paused: frozenset[str] = frozenset()
        self.released_at = 0.0
        self.calls_asked = 0
        """By the claims that are under way."""
        self._sizes: dict[str, int] = {}
        self._jobs_left = options.max_jobs or math.inf
        self._claiming_suspect = False
        self._troubles: set[str] = set()
        self._troubled_at = 0.0
        self._life: asyncio.Task[None] | None = None

    async def run(self, stop: Stop) -> Ending:
        """Cancelling puts running jobs back at once. Setting `stop` lets them finish first."""
        if self.options.children:
            self.box.children.size = self.options.children
        await self.box.migrations.refuse_newer_schema(self.box.db)
        await self.box.record()
        await self._register()
        # A task of its own, so that the caller's cancellation reaches the jobs only by way of an orderly stop.
        self._life = asyncio.create_task(self._live(stop), name="postbox worker")
        try:
            await asyncio.shield(self._life)
        finally:
            await self.close()
            if self.upkeep.too_new:
                raise self.upkeep.too_new
        return self.shutdown.why or "stopped"

    async def close(self) -> None:
        """Puts running jobs back now."""
        if self._life and not self._life.done():
            self.shutdown.hurry()
            with anyio.CancelScope(shield=True):
                await asyncio.shield(self._life)

    # What the pools ask and tell.

    def room(self) -> float:
        """Claiming pauses while too many outcomes await their commit, or one that halts a flow."""
        if (
            self.shutdown.why
            or self._claiming_suspect
            or self.recorder.halts_flow
            or not self.lease.safe
        ):
            return 0
        if self.recorder.pending > OUTCOMES_PER_SLOT * sum(pool.size for pool in self.pools):
            return 0
        return self._jobs_left - self.calls_asked

    def room_in_children(self, kind: Kind) -> int:
        return self.box.children.room(kind, sum(ctx.job.process for ctx in self._held()))

    @contextmanager
    def claiming(self, calls: int, *, alone: bool = False) -> Iterator[None]:
        self.calls_asked += calls
        self._claiming_suspect |= alone
        try:
            yield
        finally:
            self.calls_asked -= calls
            if alone or self.options.max_jobs:
                self._claiming_suspect &= not alone
                self._ring_pools()

    def started(self, calls: list[Context], track: Track) -> None:
        self.suspects.started(calls, track.crashes)
        self.surveyor.note_claims()
        self._jobs_left -= len(calls)
        if self._jobs_left <= 0:
            self.shutdown.begin("max_jobs")
        if not self.lease.safe:  # the answer was so late that others may have these jobs by now
            self.lease_changed()

    def obey(self, orders: asyncpg.Record) -> None:
        self.paused = frozenset(orders["paused"])
        if self._sizes != (sizes := orjson.loads(orders["sizes"] or "{}")):
            self._sizes = sizes
            for pool in self.pools:
                pool.balancer.resize(sizes)
        self.box.limits.follow(orjson.loads(orders["rules"] or "{}"))
        for pool in self.pools if orders["cancelled"] else ():
            pool.slots.cancel(set(orders["cancelled"]))
        if orders["stop_asked"]:
            self.shutdown.begin("restart")
        self.shutdown.check_memory()
        self.upkeep.plan(reap=orders["any_expired"], next_tick=orders["next_tick"])

    def report(self, error: Exception | None) -> None:
        """Logs trouble with the database when it begins, changes and ends."""
        if error:
            self._troubled_at = monotonic()
            if (trouble := self.box.mask(str(error))) not in self._troubles:
                self._troubles.add(trouble)
                log.warning("work is paused: %s", trouble)
        elif (
            self._troubles and monotonic() - self._troubled_at > 1
        ):  # reads may work while writes do not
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
                    {"queue": each.queue, "slots": each.cap, "running": each.held}
                    for each in pool.shares.values()
                ],
            }
            for pool in self.pools
        ]

    @property
    def busy(self) -> bool:
        return bool(
            self.calls_asked or self.recorder.pending or any(pool.held for pool in self.pools)
        )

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
        self.shutdown.check_memory()
        self._ring_pools()

    async def _register(self) -> None:
        lease = Lease(self.box.url, to_seconds(self.options.lease, "lease"), self)
        queues = [queue for pool in self.pools for queue in pool.shares]
        names = [
            name for name, kind in self.box.registry.by_any_name.items() if not kind.cls.remote
        ]
        await lease.begin(self.box.links.claims, queues, names, self.missing)
        self.lease = lease
        self.claimant = Claimant(self.box.links.claims, lease.process, self._known_ids)
        self.recorder.begin(lease.process)

    async def _live(self, stop: Stop) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                for pool in self.pools:
                    pool.slots = Slots(tasks, self.recorder, pool.alarm.ring)
                    tasks.start_soon(pool.run)
                    tasks.start_soon(pool.balancer.run)
                for chore in (
                    self.recorder.run,
                    self.recorder.run_blocked,
                    self.surveyor.run,
                    self.upkeep.run,
                    self.upkeep.vacuum,
                    self.upkeep.watch_schema,
                    self._rejoin,
                ):
                    tasks.start_soon(chore)
                await self.shutdown.run(stop)
                tasks.cancel_scope.cancel()
        finally:
            self.lease.stop()

    async def _rejoin(self) -> None:
        """After the lease was lost, goes on under a new id once nothing of the old one is left."""
        while True:
            await anyio.sleep(self.lease.seconds / 10)
            if self.lease.lost and not self.busy and not self.shutdown.why:
                log.warning("this process was taken for dead, and its jobs were given to others")
                lost = self.lease
                with suppress(DatabaseAway):
                    await self._register()
                    lost.stop()
                    self._ring_pools()
