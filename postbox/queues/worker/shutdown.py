"""Decides when a worker ends, and ends it without losing a job."""

from __future__ import annotations

import asyncio
import math
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Literal

import anyio
import asyncpg

from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.worker.lease import exit_now

if TYPE_CHECKING:
    from postbox.queues.worker.worker import Worker

Ending = Literal["stopped", "restart", "empty", "max_jobs", "max_time", "max_memory"]
Stop = anyio.Event | asyncio.Event | None
LAST_WORDS = 3  # seconds for outcomes to commit, and for interrupted handlers to clean up


class Shutdown:
    def __init__(self, worker: Worker) -> None:
        self.why: Ending | None = None
        self._worker = worker
        self._begun = asyncio.Event()
        self._hurried = False

    def begin(self, why: Ending) -> None:
        self.why = self.why or why
        self._begun.set()

    def hurry(self) -> None:
        """Running jobs are put back now."""
        self._hurried = True
        self.begin("stopped")

    def check_memory(self) -> None:
        if most := self._worker.options.max_memory:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                2**20 if sys.platform == "darwin" else 2**10
            )
            if peak > most:
                self.begin("max_memory")

    async def run(self, stop: Stop) -> None:
        """Returns once the worker has had a reason to end, and has left."""
        async with anyio.create_task_group() as watches:
            watches.start_soon(self._begin_on, stop)
            if self._worker.options.until_empty:
                watches.start_soon(self._begin_when_empty)
            await self._begun.wait()
            await self._let_jobs_finish(stop)
            await self._leave(stuck=not await self._interrupt_jobs())
            watches.cancel_scope.cancel()

    async def _begin_on(self, stop: Stop) -> None:
        most = self._worker.options.max_time
        with anyio.move_on_after(None if most is None else to_seconds(most, "max_time")) as waiting:
            await (stop.wait() if stop else anyio.sleep_forever())
        self.begin("max_time" if waiting.cancelled_caught else "stopped")

    async def _begin_when_empty(self) -> None:
        """Empty is a fresh survey after which nothing could be claimed, with no rate about to let more through."""
        worker, pools = self._worker, self._worker.pools
        while True:
            await _until(lambda: not worker.busy and all(pool.alarm.asleep for pool in pools))
            before = [pool.claimed for pool in pools]
            try:
                await worker.surveyor.look()
                await worker.upkeep.do_what_is_due()
                await worker.surveyor.look()
            except DatabaseAway:
                await anyio.sleep(0.25)
                continue
            await _until(lambda: all(pool.alarm.asleep for pool in pools))
            if before == [pool.claimed for pool in pools] and not any(
                pool.expects_work() for pool in pools
            ):
                self.begin("empty")
                return

    async def _let_jobs_finish(self, stop: Stop) -> None:
        """A worker that ends of its own accord waits for its jobs, however long they take."""

        def over() -> bool:
            return self._hurried or (not self._worker.calls_asked and self._holds_no_job())

        await _until(lambda: over() or bool(stop and stop.is_set()))
        await _until(over, to_seconds(self._worker.options.grace, "grace"))

    async def _interrupt_jobs(self) -> bool:
        """Returns whether all of them stopped."""
        await _until(lambda: not self._worker.calls_asked, LAST_WORDS)
        for pool in self._worker.pools:
            pool.slots.interrupt_all()
        return await _until(self._holds_no_job, math.inf if self._hurried else LAST_WORDS)

    async def _leave(self, *, stuck: bool) -> None:
        worker = self._worker
        await _until(lambda: not worker.recorder.pending, LAST_WORDS)
        await _until(
            lambda: not worker.recorder.pending or not worker.lease.current, 10 * LAST_WORDS
        )
        with anyio.move_on_after(LAST_WORDS), suppress(DatabaseAway):
            try:
                await worker.upkeep.store_counts()
                await worker.box.logs.store()
            except asyncpg.PostgresError as error:  # giving up the lease matters more
                worker.report(error)
            await worker.lease.leave(worker.box.links.upkeep, after=1 if stuck else 0)
            await worker.box.events.finish()
        if stuck:
            exit_now("a job did not stop within the grace period")

    def _holds_no_job(self) -> bool:
        return not any(pool.held for pool in self._worker.pools)


async def _until(condition: Callable[[], bool], patience: float = math.inf) -> bool:
    began = monotonic()
    while not condition():
        waited = monotonic() - began
        if waited >= patience:
            return False
        await anyio.sleep(min(0.001 + waited / 20, 0.05))
    return True
