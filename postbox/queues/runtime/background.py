"""The task group in which all of a client's own tasks run."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

log = logging.getLogger("postbox")
Task = Callable[..., Awaitable[object]]


class Background:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    @property
    def is_closed(self) -> bool:
        return self._tasks.cancel_scope.cancel_called

    def start(self, task: Task, *args: object) -> None:
        """The task starts without the caller's context variables, and is cancelled at the end."""
        contextvars.Context().run(self.start_in_context, task, *args)

    def start_in_context(self, task: Task, *args: object) -> None:
        if not self.is_closed:
            self._tasks.start_soon(_log_errors, task, args)


@asynccontextmanager
async def open_background() -> AsyncIterator[Background]:
    """The group has a host task of its own.

    So the caller's errors are not wrapped in a group, and another task may leave this block.
    """
    opened: asyncio.Future[TaskGroup] = asyncio.get_running_loop().create_future()

    async def host() -> None:
        async with anyio.create_task_group() as tasks:
            opened.set_result(tasks)
            await anyio.sleep_forever()

    hosting = asyncio.create_task(host(), name="postbox background")
    try:
        yield Background(await asyncio.shield(opened))
    finally:
        hosting.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([hosting])


async def _log_errors(task: Task, args: tuple[object, ...]) -> None:
    try:
        await task(*args)
    except Exception:
        log.exception("a background task failed")
