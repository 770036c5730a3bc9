"""The thread in which an async job's ORM calls run.

Left alone, asgiref would run those of all jobs in one thread, on one connection that nobody checks.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import anyio
from asgiref.sync import SyncToAsync, ThreadSensitiveContext

from postbox.contrib.django.connections import after_job, before_job

Result = TypeVar("Result")
_idle: list[ThreadPoolExecutor] = []  # one thread each, with the connections that it has kept
os.register_at_fork(after_in_child=_idle.clear)


class JobThread(Executor):
    """Borrows a standing thread at the job's first `sync_to_async`, and keeps it to the end."""

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None
        self._has_ended = False
        # Not ThreadSensitiveContext(executor=...), which older releases of asgiref lack.
        context = ThreadSensitiveContext()
        SyncToAsync.context_to_thread_executor[context] = self
        self._token = SyncToAsync.thread_sensitive_context.set(context)

    def submit(
        self, function: Callable[..., Result], /, *args: Any, **kwargs: Any
    ) -> Future[Result]:
        if self._has_ended:
            raise RuntimeError("The job that started this task has ended, so it has no thread.")
        if self._thread is None:
            self._thread = _borrow()
            self._thread.submit(before_job)
        return self._thread.submit(function, *args, **kwargs)

    async def end(self) -> list[str]:
        """As `after_job`. It waits for a call that is under way, so no retry runs beside that."""
        self._has_ended = True
        SyncToAsync.thread_sensitive_context.reset(self._token)
        if self._thread is None:
            return []
        with anyio.CancelScope(shield=True):
            lost = await asyncio.shield(asyncio.wrap_future(self._thread.submit(after_job)))
        _idle.append(self._thread)
        return lost


def _borrow() -> ThreadPoolExecutor:
    try:
        return _idle.pop()
    except IndexError:
        return ThreadPoolExecutor(1, thread_name_prefix="postbox orm")
