"""Calls a handler the way it is written: as a coroutine, in a thread or in a child process, inside its middleware."""

from __future__ import annotations

import inspect
import logging
import math
import os
import pickle
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import anyio
import anyio.to_thread

from postbox.queues.context import Context
from postbox.queues.job import Middleware
from postbox.queues.kinds import Kind
from postbox.queues.masking import MaskingLogger

Call = Callable[[Any, Context], Awaitable[Any]]


class ChildError(Exception):
    """Carries a traceback, and any exception that cannot be pickled, out of a child process."""


@dataclass(frozen=True)
class ChildContext:
    """What a handler with `process = True` is given: a child has no database and no deps."""

    id: int
    attempt: int
    queue: str
    _jobs: Sequence[Any] = field(default=(), repr=False)

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        return MaskingLogger({"job_id": self.id, "attempt": self.attempt}, self._jobs)


def call_for(kind: Kind, middleware: Sequence[Middleware]) -> Call:
    """For a chunked job, the call takes the list of jobs."""
    cls: Any = kind.cls
    handler = cls.handle_many if cls.chunk else cls.handle
    call: Call = handler
    if not inspect.iscoroutinefunction(handler):
        call = partial(_in_process if cls.process else _in_thread, handler)
    for outer in reversed([*middleware, *cls.middleware]):
        call = partial(_through, outer, call)
    return call


async def _through(middleware: Middleware, call: Call, job: Any, ctx: Context) -> Any:
    return await middleware(job, ctx, partial(call, job, ctx))


async def _in_thread(handler: Callable[..., Any], job: Any, ctx: Context) -> Any:
    """A thread cannot be stopped, so this waits for it, and no retry starts while it lives."""
    result = await anyio.to_thread.run_sync(handler, job, ctx, limiter=anyio.CapacityLimiter(math.inf))
    if inspect.isawaitable(result):  # an async handler behind a plain decorator
        return await result
    if ctx.interrupted == "timeout":
        raise TimeoutError
    return result


async def _in_process(handler: Callable[..., Any], job: Any, ctx: Context) -> Any:
    from anyio import to_process

    child = ChildContext(ctx.id, ctx.attempt, ctx.queue, job if isinstance(job, list) else [job])
    result, error, trace = await to_process.run_sync(
        _run_in_child, handler, job, child, os.getpid(), cancellable=True, limiter=anyio.CapacityLimiter(math.inf)
    )
    if error:
        raise error from ChildError(trace)
    return result


def _run_in_child(
    handler: Callable[..., Any], job: Any, ctx: ChildContext, parent: int
) -> tuple[Any, BaseException | None, str | None]:
    _die_with(parent)
    try:
        return handler(job, ctx), None, None
    except Exception as error:
        trace = traceback.format_exc()
        try:
            return None, pickle.loads(pickle.dumps(error)), trace
        except Exception:
            return None, ChildError(f"{type(error).__name__}: {error}"), trace


@cache
def _die_with(parent: int) -> None:
    """A killed worker's jobs run again elsewhere, so its children must not go on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
