"""An event loop in a thread of its own, through which blocking code uses a Postbox."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from queue import SimpleQueue
from typing import Any, TypeVar

import uvloop

from postbox.queues.box import Postbox

Result = TypeVar("Result")


class Portal:
    def __init__(self, connecting: AbstractAsyncContextManager[Postbox]) -> None:
        opened: Future[Postbox] = Future()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(
            target=lambda: uvloop.run(self._serve(connecting, opened)),
            name="postbox client",
            daemon=True,
        )
        self._thread.start()
        self.box = opened.result()

    def call(self, function: Callable[[Postbox], Awaitable[Result]]) -> Result:
        if threading.get_ident() == self._thread.ident:
            raise RuntimeError(
                "A blocking call from an async handler would wait for itself. Await ctx.dispatch."
            )

        # Not run_coroutine_threadsafe: its two futures and a condition cost a tenth of a dispatch.
        answers: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        tasks: list[asyncio.Task[None]] = []

        async def run() -> None:
            try:
                answers.put((await function(self.box), None))
            except BaseException as error:
                answers.put((None, error))

        self._loop.call_soon_threadsafe(lambda: tasks.append(self._loop.create_task(run())))
        try:
            result, error = answers.get()
        except BaseException:
            self._loop.call_soon_threadsafe(
                lambda: tasks[0].cancel()
            )  # Ctrl-C stops the work as well as the wait
            raise
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]

    def begin_closing(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.begin_closing()
        self._thread.join()

    async def _serve(
        self, connecting: AbstractAsyncContextManager[Postbox], opened: Future[Postbox]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with connecting as box:
                opened.set_result(box)
                await self._closing.wait()
        except Exception as error:
            opened.set_exception(error)
