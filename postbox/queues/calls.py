"""Calls a handler the way it is written: as a coroutine, in a thread or in a child process, inside its middleware."""

from __future__ import annotations

import inspect
import logging
import math
import pickle
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from postbox.queues.children import in_child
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
    result = await anyio.to_thread.run_sync(
        handler, job, ctx, limiter=anyio.CapacityLimiter(math.inf)
    )
    if inspect.isawaitable(result):  # an async handler behind a plain decorator
        return await result
    if ctx.interrupted == "timeout":
        raise TimeoutError
    return result


async def _in_process(handler: Callable[..., Any], job: Any, ctx: Context) -> Any:
    child = ChildContext(ctx.id, ctx.attempt, ctx.queue, job if isinstance(job, list) else [job])
    result, error, trace = await in_child(_run_in_child, handler, job, child)
    if error:
        raise error from ChildError(trace)
    return result


def _run_in_child(
    handler: Callable[..., Any], job: Any, ctx: ChildContext
) -> tuple[Any, BaseException | None, str | None]:
    try:
        return handler(job, ctx), None, None
    except Exception as error:
        trace = traceback.format_exc()
        try:
            return None, pickle.loads(pickle.dumps(error)), trace
        except Exception:
            return None, ChildError(f"{type(error).__name__}: {error}"), trace
