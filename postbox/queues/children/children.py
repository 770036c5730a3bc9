"""A process's standing child processes, and the calls that wait for one."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar, cast

import anyio

from postbox.queues.children import messages
from postbox.queues.children.child_process import ChildDied, ChildProcess
from postbox.queues.context import NO_BOUND, Context, timeout_paused
from postbox.queues.definition.spec import JobSpec

Result = TypeVar("Result")
START_PATIENCE = 60  # seconds for a child to start and import a job's module
START_TRIES = 3
CLAIM_AHEAD = 0.02  # seconds' worth of brief jobs that may wait for each child
REFILL_AT = 2  # jobs for each child: a claim waits until so few are left, and so is a large one
PUT_BACK_AFTER = 1  # seconds for which a claimed job waits for a child


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Children:
    """Children start when first needed, and run one call at a time."""

    def __init__(self) -> None:
        self.size = cores()
        self._all: set[ChildProcess] = set()
        self._idle: list[ChildProcess] = []
        self._busy = 0
        # Each with the context of a claimed job, and the time at which it came.
        self._waiting: deque[tuple[asyncio.Future[None], Context | None, float]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._seconds: dict[JobSpec, float] = {}  # that a run has lately taken

    def room(self, spec: JobSpec, held: int) -> int:
        """How many such jobs to claim, when the worker holds `held` that need a child.

        Only brief jobs are claimed ahead, and none whose limits the claim would charge too early.
        """
        seconds = self._seconds.get(spec)
        ahead = int(CLAIM_AHEAD / seconds) if seconds and not spec.limits else 0
        if held > self.size * REFILL_AT:
            return 0
        return self.size * (1 + ahead) - max(held, self._busy)

    async def run(self, function: Callable[..., Result], *args: Any) -> Result:
        """Call an importable function in a child. Cancelling this kills the child."""
        request = messages.pack(function, args, None)
        child = await self._take(function.__module__, None)
        try:
            return cast(Result, await child.call(request))
        finally:
            self._give_back(child)

    async def run_handler(self, handler: Callable[..., Any], job: Any, ctx: Context) -> Any:
        """The job's timeout does not run until a child is ready for it."""
        spec = ctx.job.__jobspec__
        fields = (ctx.id, ctx.queue, ctx.attempt, ctx.is_last_try)
        request = messages.pack(handler, (job,), fields)
        with timeout_paused(ctx, NO_BOUND):
            child = await self._take(spec.cls.__module__, ctx if ctx.claim.lane else None)
        began = monotonic()
        try:
            return await child.call(request, ctx)
        finally:
            took = monotonic() - began
            self._seconds[spec] = 0.8 * self._seconds.get(spec, took) + 0.2 * took
            self._give_back(child)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._all:
            await self._all.pop().kill()

    async def _take(self, module: str, claimed: Context | None) -> ChildProcess:
        if self._busy < self.size:
            self._busy += 1
        else:
            await self._wait_for_turn(claimed)
        if self._idle and module in self._idle[-1].modules and self._idle[-1].alive:
            return self._idle.pop()
        try:
            return await self._prepare(module)
        except BaseException:
            self._pass_turn()
            raise

    async def _prepare(self, module: str) -> ChildProcess:
        """A child that dies before it has the job, as by a signal, is no fault of that job's."""
        for _ in range(START_TRIES - 1):
            try:
                return await self._load(module)
            except ChildDied:
                continue
        return await self._load(module)

    async def _load(self, module: str) -> ChildProcess:
        while self._idle and not self._idle[-1].alive:
            dead = self._idle.pop()
            self._all.discard(dead)
            await dead.kill()
        child = self._idle.pop() if self._idle else ChildProcess()
        self._all.add(child)
        try:
            with anyio.move_on_after(START_PATIENCE):
                await child.load(module)
                return child
            raise TimeoutError(f"a child process did not import {module} in {START_PATIENCE} s")
        except BaseException:
            self._all.discard(child)
            await child.kill()
            raise

    def _give_back(self, child: ChildProcess) -> None:
        if child.killed:
            self._all.discard(child)
        else:
            self._idle.append(child)
        self._pass_turn()

    async def _wait_for_turn(self, claimed: Context | None) -> None:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self._waiting.append((turn, claimed, monotonic()))
        if not self._timer:
            self._timer = loop.call_later(PUT_BACK_AFTER, self._put_back_overdue)
        try:
            await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self._pass_turn()
            raise

    def _pass_turn(self) -> None:
        while self._waiting:
            turn = self._waiting.popleft()[0]
            if not turn.done():
                turn.set_result(None)
                return
        self._busy -= 1

    def _put_back_overdue(self) -> None:
        """Jobs that were claimed ahead and got behind long ones go back, for any worker to take."""
        self._timer = None
        overdue = monotonic() - PUT_BACK_AFTER
        for turn, claimed, came_at in self._waiting:
            if claimed and came_at <= overdue and not turn.done():
                self._seconds.pop(claimed.job.__jobspec__, None)
                for member in (claimed, *(claimed.members or ())):
                    member.interrupted = member.interrupted or "put_back"
                turn.set_exception(InterruptedError("no child process is free"))
        if self._waiting:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(PUT_BACK_AFTER / 4, self._put_back_overdue)
