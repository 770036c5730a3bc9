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
from typing import Any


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
    """As many threads as there were calls at once. Results that end together share a wake-up."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[ThreadCall | None] = SimpleQueue()
        self._ended: deque[ThreadCall] = deque()
        self._threads = 0
        self._under_way = 0
        self._waking = False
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
        self._calls.put(call)
        return call

    def close(self) -> None:
        """Each thread ends once it is idle."""
        for _ in range(self._threads):
            self._calls.put(None)
        self._threads = 0

    def _serve(self) -> None:
        while self._run(self._calls.get()):
            pass

    def _run(self, call: ThreadCall | None) -> bool:
        if call is None:
            return False
        try:
            call.result = call.variables.run(call.function, *call.args)
        except BaseException as error:
            call.error = error
        self._ended.append(call)
        if not self._waking:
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
