"""Standing threads for blocking handlers."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from time import monotonic
from typing import Any

from postbox.queues.runtime.background import Background

BRIEF = 0.0002  # seconds: waking a thread for each such call would cost more than the call
MOST_DELAY = 0.002  # seconds after which a call that waits behind others gets its own thread


class ThreadCall:
    """One function call, in a copy of the caller's context variables."""

    __slots__ = ("args", "ended", "error", "function", "result", "variables", "waiter")

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], waiter: asyncio.Future[None]
    ) -> None:
        self.function = function
        self.args = args
        self.variables = copy_context()
        self.waiter = waiter
        """Set when the call has ended. Whoever cancels it puts another in its place."""
        self.ended = False
        self.result: Any = None
        self.error: BaseException | None = None


class Threads:
    """As many threads as there were calls at once.

    Brief calls share the wake-up of one thread, and results share one wake-up of the loop.
    """

    def __init__(self, background: Background) -> None:
        self.background = background
        """Where the threads' calls of async code run."""
        self._calls: deque[ThreadCall] = deque()
        self._ended: deque[ThreadCall] = deque()
        self._wake_ups: SimpleQueue[bool] = SimpleQueue()  # False ends a thread
        self._brief: set[Callable[..., Any]] = set()  # by their latest call
        self._threads = 0
        self._under_way = 0
        self._gathering = False
        self._waking = False
        self._timer: asyncio.TimerHandle | None = None
        self.loop = asyncio.get_running_loop()
        self.loop_thread = threading.get_ident()

    def start(self, function: Callable[..., Any], *args: Any) -> ThreadCall:
        if self._under_way >= self._threads:
            threading.Thread(target=self._serve, name="postbox job", daemon=True).start()
            self._threads += 1
        call = ThreadCall(function, args, self.loop.create_future())
        if sniffio := sys.modules.get("sniffio"):
            # Libraries would take the thread for one with a running loop.
            call.variables.run(sniffio.current_async_library_cvar.set, None)
        self._under_way += 1
        self._calls.append(call)
        if function not in self._brief:
            self._wake_ups.put(True)
            return call
        if not self._gathering:
            self._gathering = True
            self.loop.call_soon(self._gather, len(self._calls))
        if not self._timer:
            self._timer = self.loop.call_later(MOST_DELAY, self._end_delay)
        return call

    def close(self) -> None:
        """Each thread ends once it is idle."""
        for _ in range(self._threads):
            self._wake_ups.put(False)
        self._threads = 0

    def _gather(self, calls_before: int) -> None:
        """Wakes one thread, after the first turn of the loop that brought no further call."""
        if len(self._calls) > calls_before:
            self.loop.call_soon(self._gather, len(self._calls))
        else:
            self._gathering = False
            self._wake_ups.put(True)

    def _end_delay(self) -> None:
        self._timer = None
        for _ in range(len(self._calls)):
            self._wake_ups.put(True)
        self._deliver()

    def _serve(self) -> None:
        while self._wake_ups.get():
            while self._run_next():
                pass

    def _run_next(self) -> bool:
        try:
            call = self._calls.popleft()
        except IndexError:
            return False
        began = monotonic()
        try:
            call.result = call.variables.run(call.function, *call.args)
        except BaseException as error:
            call.error = error
        if monotonic() - began < BRIEF:
            self._brief.add(call.function)
        else:
            self._brief.discard(call.function)
        self._ended.append(call)
        # While more calls follow, the last of them or the timer wakes the loop for all.
        if not self._waking and not (self._calls and self._timer):
            self._waking = True
            with suppress(RuntimeError):  # the loop has closed
                self.loop.call_soon_threadsafe(self._deliver)
        return True

    def _deliver(self) -> None:
        self._waking = False
        while self._ended:
            call = self._ended.popleft()
            call.ended = True
            self._under_way -= 1
            if not call.waiter.done():
                call.waiter.set_result(None)
