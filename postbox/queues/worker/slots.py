"""Runs claimed jobs.

A slot is a long-lived task, since a task and a cancel scope for each job would cost more than the
rest of the engine together.
"""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextvars import copy_context
from time import monotonic

import anyio
from anyio.abc import TaskGroup

from postbox.queues.context import Context
from postbox.queues.worker.recorder import Recorder

CLEANUP = 1  # seconds for an interrupted handler's `finally`
SWALLOWED_CANCELLATIONS = 20  # about ten seconds' worth, after which a handler counts as stuck
YIELD_AFTER = 0.002  # seconds for which one slot may keep the loop to itself


class Slot:
    __slots__ = ("cleanup_scope", "ctx", "scope", "task")

    def __init__(self) -> None:
        self.ctx: Context | None = None
        self.scope = anyio.CancelScope()
        self.cleanup_scope = anyio.CancelScope()  # inside the scope
        self.task = asyncio.current_task()


class Slots:
    def __init__(
        self, recorder: Recorder, *, freed: Callable[[], None], stuck: Callable[[], None]
    ) -> None:
        """`stuck` is called when a handler will not stop."""
        self.held = 0
        self.tasks: TaskGroup | None = None
        self._recorder = recorder
        self._freed = freed
        self._stuck = stuck
        self._ready: deque[Context] = deque()
        self._slots: set[Slot] = set()
        self._spare: list[asyncio.Future[None]] = []
        self._rousing = False
        self._variables = copy_context()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf

    def start(self, calls: list[Context]) -> None:
        """They are of one lane."""
        if calls:
            self.held += len(calls)
            calls[0].claim.lane.slots.held += len(calls)
            self._ready += calls
            self._rouse()

    def __iter__(self) -> Iterator[Context]:
        """The calls that it holds. The lease's thread reads this too."""
        yield from list(self._ready)
        for slot in list(self._slots):
            if ctx := slot.ctx:
                yield ctx

    def run_by(self, task: asyncio.Task[object] | None) -> Context | None:
        return next((slot.ctx for slot in list(self._slots) if slot.task is task), None)

    def interrupt(
        self, reason: str, chosen: Callable[[Context], bool], cleanup: float = CLEANUP
    ) -> None:
        unstarted = list(self._ready)
        self._ready.clear()
        for ctx in unstarted:
            if chosen(ctx):
                self._recorder.put_back(ctx)
                self.held -= 1
                ctx.claim.lane.slots.held -= 1
            else:
                self._ready.append(ctx)
        for slot in self._slots:
            if slot.ctx and chosen(slot.ctx):
                self._interrupt(slot, slot.ctx, reason, cleanup)

    def watch_deadline(self, deadline: float) -> None:
        if deadline < self._timer_due:
            if self._timer:
                self._timer.cancel()
            self._timer_due = deadline
            delay = max(deadline - monotonic(), 0.005)
            self._timer = asyncio.get_running_loop().call_later(delay, self._time_out)

    def _interrupt(self, slot: Slot, ctx: Context, reason: str, cleanup: float) -> None:
        if not ctx.interrupted:
            for member in (ctx, *(ctx.members or ())):
                member.interrupted = reason
            slot.scope.cancel()
            self._space_cancellations(slot, cleanup, 0)

    def _space_cancellations(self, slot: Slot, pause: float, count: int) -> None:
        """anyio would cancel every await from now on.

        That leaves no time to clean up, and makes a handler that swallows cancellations spin. So
        the first is followed by a pause, and then they come quickly but ever more slowly.
        """
        if not slot.ctx or not slot.task:
            return
        slot.cleanup_scope.shield = False  # which delivers one, unless the handler shields itself
        if slot.task.cancelling() > count:
            slot.cleanup_scope.shield = True
        count = slot.task.cancelling()
        if count >= SWALLOWED_CANCELLATIONS:
            self._stuck()
        next_pause = min(0.001 * 2 ** min(count, 10), 1) if count else 0.05
        slot.task.get_loop().call_later(pause, self._space_cancellations, slot, next_pause, count)

    def _time_out(self) -> None:
        now = monotonic()
        self._timer_due = math.inf
        earliest = math.inf
        for slot in self._slots:
            if slot.ctx and slot.ctx.deadline <= now:
                self._interrupt(slot, slot.ctx, "timeout", CLEANUP)
            elif slot.ctx:
                earliest = min(earliest, slot.ctx.deadline)
        self.watch_deadline(earliest)

    def _rouse(self) -> None:
        if self._rousing:
            return
        self._rousing = True
        spare = self._spare.pop() if self._spare else None
        if spare and not spare.done():
            spare.set_result(None)
        elif self.tasks:
            self._variables.copy().run(self.tasks.start_soon, self._serve)

    async def _serve(self) -> None:
        """Ends when a job was interrupted or left context variables, so the next starts clean."""
        slot = Slot()
        self._slots.add(slot)
        loop = asyncio.get_running_loop()
        try:
            with slot.scope, slot.cleanup_scope:
                self._rousing = False
                while await self._run_ready(slot):
                    spare = loop.create_future()
                    self._spare.append(spare)
                    await spare
                    self._rousing = False
        finally:
            self._slots.remove(slot)
        if self._ready:
            self._rouse()

    async def _run_ready(self, slot: Slot) -> bool:
        """Runs jobs until none is ready. Returns whether the slot can be used again."""
        ready = self._ready
        recorder = self._recorder
        successes = recorder.successes
        variables = copy_context()
        now = monotonic()
        yielded = now
        while ready:
            ctx = ready.popleft()
            slot.ctx = ctx
            if ready and not self._rousing:
                self._rouse()  # in case this handler waits
            lane = ctx.claim.lane
            began = now
            deadline = began + lane.timeout
            ctx.deadline = deadline
            if deadline < self._timer_due:
                self.watch_deadline(deadline)
            try:
                if ctx.members is None:
                    result = await lane.call(ctx.job, ctx)
                else:
                    result = await lane.call([member.job for member in ctx.members], ctx)
            except BaseException as error:  # also SystemExit, or a cancelled task that it awaited
                now = monotonic()
                recorder.add(ctx, None, error, now - began)
                if not isinstance(error, Exception):
                    ctx.interrupted = ctx.interrupted or "put_back"
            else:
                now = monotonic()
                is_plain = result is None and ctx.writes is None
                if is_plain and successes.waiting and not (ctx.members or ctx.completed):
                    successes.waiting.append(ctx)
                else:
                    recorder.add(ctx, result, None, now - began)
            slot.ctx = None
            self.held -= 1
            lane.slots.held -= 1
            lane.counts.run_seconds += now - began
            if ctx.interrupted or copy_context() != variables:
                self._freed()
                return False
            if now - yielded > YIELD_AFTER and ready:
                self._freed()
                await asyncio.sleep(0)
                now = monotonic()
                yielded = now
        self._freed()
        return True
