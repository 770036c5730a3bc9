"""Decides when a worker ends, and lets its jobs end first."""

from __future__ import annotations

import asyncio
import math
import resource
import sys
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Literal

import anyio

from postbox.queues.errors import to_seconds
from postbox.queues.options import WorkOptions
from postbox.queues.worker.admission import Admission
from postbox.queues.worker.slot_pool import SlotPool

Ending = Literal["stopped", "restart", "empty", "max_jobs", "max_time", "max_memory"]
Stop = anyio.Event | asyncio.Event | None
FLUSH_TIMEOUT = 3  # seconds for outcomes to commit, and for interrupted handlers to clean up
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Shutdown:
    def __init__(self, options: WorkOptions) -> None:
        self.why: Ending | None = None
        self._options = options
        self._begun = asyncio.Event()
        self._is_hurried = False
        self._is_grace_running = False

    def begin(self, why: Ending) -> None:
        """Running jobs finish, however long they take."""
        self.why = self.why or why
        self._begun.set()

    def begin_grace(self) -> None:
        """Running jobs get the grace period."""
        self._is_grace_running = True
        self.begin("stopped")

    def hurry(self) -> None:
        """Running jobs are put back now."""
        self._is_hurried = True
        self.begin("stopped")

    def check_memory(self) -> None:
        most = self._options.max_memory
        if most and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > most * MAXRSS_PER_MB:
            self.begin("max_memory")

    async def watch(self, stop: Stop) -> None:
        await (stop.wait() if stop else anyio.sleep_forever())
        self.begin_grace()

    async def watch_time(self) -> None:
        if self._options.max_time is not None:
            await anyio.sleep(to_seconds(self._options.max_time, "max_time"))
            self.begin("max_time")

    async def end_jobs(self, pools: Sequence[SlotPool], admission: Admission) -> bool:
        """Waits for a reason to end, and then for the jobs. Returns whether all of them stopped."""

        def holds_no_job() -> bool:
            for pool in pools:
                pool.give_back_unstarted()
            return not any(pool.held for pool in pools)

        def is_over() -> bool:
            return self._is_hurried or (holds_no_job() and not admission.calls_asked)

        await self._begun.wait()
        await until(lambda: is_over() or self._is_grace_running)
        await until(is_over, to_seconds(self._options.grace, "grace"))
        await until(lambda: not admission.calls_asked, FLUSH_TIMEOUT)
        for pool in pools:
            pool.interrupt("put_back", lambda _: True)
        # A program that cancels its worker must not be ended for a thread that it can wait for.
        return await until(holds_no_job, math.inf if self._is_hurried else FLUSH_TIMEOUT)


async def until(condition: Callable[[], bool], patience: float = math.inf) -> bool:
    began = monotonic()
    while not condition():
        waited = monotonic() - began
        if waited >= patience:
            return False
        await anyio.sleep(min(0.001 + waited / 20, 0.05))
    return True
