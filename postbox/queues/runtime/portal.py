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
from postbox.queues.errors import DatabaseAway

Result = TypeVar("Result")
Answers = SimpleQueue[tuple[Any, BaseException | None]]  # a call's result, or its error


class Portal:
    def __init__(self, connecting: AbstractAsyncContextManager[Postbox]) -> None:
        opened: Future[Postbox] = Future()
        self._closing = asyncio.Event()
        self._group = asyncio.TaskGroup()
        self._calls: dict[Answers, asyncio.Task[None]] = {}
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
        answers: Answers = SimpleQueue()
        self._loop.call_soon_threadsafe(self._start, function, answers)
        try:
            result, error = answers.get()
        except BaseException:
            # Ctrl-C stops the work as well as the wait.
            self._loop.call_soon_threadsafe(self._cancel, answers)
            raise
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]

    def begin_closing(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.begin_closing()
        self._thread.join()

    def _start(self, function: Callable[[Postbox], Awaitable[Any]], answers: Answers) -> None:
        if self._closing.is_set():
            answers.put((None, DatabaseAway("the client has been closed")))
        else:
            self._calls[answers] = self._group.create_task(self._answer(function, answers))

    async def _answer(
        self, function: Callable[[Postbox], Awaitable[Any]], answers: Answers
    ) -> None:
        try:
            answers.put((await function(self.box), None))
        except BaseException as error:
            answers.put((None, error))
        finally:
            del self._calls[answers]

    def _cancel(self, answers: Answers) -> None:
        if answers in self._calls:
            self._calls[answers].cancel()

    async def _serve(
        self, connecting: AbstractAsyncContextManager[Postbox], opened: Future[Postbox]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        async with self._group:
            try:
                async with connecting as box:
                    opened.set_result(box)
                    await self._closing.wait()
            except Exception as error:
                opened.set_exception(error)
            finally:
                for call in self._calls.values():
                    call.cancel()
