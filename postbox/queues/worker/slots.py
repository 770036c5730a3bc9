"""Runs claimed jobs. A slot is a long-lived task, since a task and a cancel scope per job would cost more than the
rest of the engine together."""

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

CLEANUP = 1
YIELD_AFTER = 0.002  # seconds for which one slot may keep the loop to itself


class Slot:
    __slots__ = ("ctx", "respite", "scope", "task")

    def __init__(self) -> None:
        self.ctx: Context | None = None
        self.scope = anyio.CancelScope()
        self.respite = anyio.CancelScope()  # inside the scope
        self.task = asyncio.current_task()

    def interrupt(self, reason: str, cleanup: float = CLEANUP) -> None:
        """anyio would cancel every await from now on. After the first, the handler gets time for its `finally`."""
        if self.ctx and not self.ctx.interrupted:
            for member in (self.ctx, *(self.ctx.members or ())):
                member.interrupted = reason
            self.scope.cancel()
            if self.task and self.task.cancelling():
                self.respite.shield = True
                self.task.get_loop().call_later(cleanup, setattr, self.respite, "shield", False)


class Slots:
    def __init__(self, tasks: TaskGroup, recorder: Recorder, freed: Callable[[], None]) -> None:
        self._tasks = tasks
        self._recorder = recorder
        self._freed = freed
        self._ready: deque[Context] = deque()
        self._slots: set[Slot] = set()
        self._spare: list[asyncio.Future[None]] = []
        self._rousing = False
        self._variables = copy_context()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf

    def start(self, calls: list[Context]) -> None:
        self._ready += calls
        self._rouse()

    def held(self) -> Iterator[Context]:
        yield from list(self._ready)
        yield from [ctx for slot in list(self._slots) if (ctx := slot.ctx)]

    def interrupt_all(self, cleanup: float = CLEANUP) -> None:
        while self._ready:
            ctx = self._ready.popleft()
            for member in (ctx, *(ctx.members or ())):
                member.interrupted = "put_back"
            self._recorder.add(ctx, None, InterruptedError(), 0)
            ctx.claim.lane.share.held -= 1
        for slot in self._slots:
            slot.interrupt("put_back", cleanup)

    def cancel(self, ids: set[int]) -> None:
        """A chunk is stopped only if all of it is cancelled."""
        for slot in self._slots:
            if slot.ctx and ids.issuperset(slot.ctx.ids):
                slot.interrupt("cancel")

    def watch(self, deadline: float) -> None:
        if deadline < self._timer_due:
            if self._timer:
                self._timer.cancel()
            self._timer_due = deadline
            self._timer = asyncio.get_running_loop().call_later(
                max(deadline - monotonic(), 0.005), self._time_out
            )

    def _time_out(self) -> None:
        now, self._timer_due = monotonic(), math.inf
        deadlines = [math.inf]
        for slot in self._slots:
            if slot.ctx and slot.ctx.deadline <= now:
                slot.interrupt("timeout")
            elif slot.ctx:
                deadlines.append(slot.ctx.deadline)
        self.watch(min(deadlines))

    def _rouse(self) -> None:
        if not self._rousing:
            self._rousing = True
            if self._spare and not (spare := self._spare.pop()).done():
                spare.set_result(None)
            else:
                self._variables.copy().run(self._tasks.start_soon, self._serve)

    async def _serve(self) -> None:
        """Ends when a job was interrupted or left context variables behind, so that the next job starts clean."""
        slot = Slot()
        self._slots.add(slot)
        try:
            with slot.scope, slot.respite:
                self._rousing = False
                while await self._run_ready(slot):
                    self._spare.append(spare := asyncio.get_running_loop().create_future())
                    await spare
                    self._rousing = False
        finally:
            self._slots.remove(slot)
        if self._ready:
            self._rouse()

    async def _run_ready(self, slot: Slot) -> bool:
        ready, recorder, variables = self._ready, self._recorder, copy_context()
        now = yielded = monotonic()
        while ready:
            slot.ctx = ctx = ready.popleft()
            if ready and not self._rousing:
                self._rouse()  # in case this handler waits
            lane, began = ctx.claim.lane, now
            ctx.deadline = deadline = began + lane.timeout
            if deadline < self._timer_due:
                self.watch(deadline)
            try:
                result = await lane.call(
                    ctx.job if ctx.members is None else [each.job for each in ctx.members], ctx
                )
            except (
                BaseException
            ) as error:  # also SystemExit, or a cancelled task that the handler awaited
                now = monotonic()
                recorder.add(ctx, None, error, now - began)
                if not isinstance(error, Exception):
                    ctx.interrupted = ctx.interrupted or "put_back"
            else:
                now = monotonic()
                if (
                    result is None
                    and ctx.members is None
                    and not ctx.completed
                    and recorder.succeeded
                ):
                    recorder.succeeded.append(ctx)
                else:
                    recorder.add(ctx, result, None, now - began)
            slot.ctx = None
            lane.share.held -= 1
            lane.counts.run_seconds += now - began
            if ctx.interrupted or copy_context() != variables:
                self._freed()
                return False
            if now - yielded > YIELD_AFTER and ready:
                self._freed()
                await asyncio.sleep(0)
                now = yielded = monotonic()
        self._freed()
        return True
