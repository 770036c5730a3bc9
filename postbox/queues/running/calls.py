"""Calls a handler inside its middleware: as a coroutine, in a thread or in a child process."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio

from postbox.queues import frameworks
from postbox.queues.children.children import Children
from postbox.queues.context import Context
from postbox.queues.definition.spec import JobSpec
from postbox.queues.job import Middleware
from postbox.queues.threads.context import ThreadContext
from postbox.queues.threads.threads import ThreadCall

Call = Callable[[Any, Context], Awaitable[Any]]
CLEANUP = 1  # seconds for which an interrupted thread can still use its context


def call_for(spec: JobSpec, middleware: Sequence[Middleware]) -> Call:
    """For a chunked job, the call takes the list of jobs."""
    cls: Any = spec.cls
    handler = cls.handle_many if cls.chunk else cls.handle
    return _wrapped(handler, [*middleware, *cls.middleware], in_child=cls.process)


async def call_hook(job: Any, ctx: Context, error: str) -> None:
    """Calls the job's `failed`."""
    is_async = inspect.iscoroutinefunction(job.failed)
    call = _wrapped(_call_async_hook if is_async else _call_blocking_hook, ())
    await call((job, error), ctx)


def _wrapped(handler: Any, middleware: Sequence[Middleware], *, in_child: bool = False) -> Call:
    call: Call = handler
    is_async = inspect.iscoroutinefunction(handler)
    if not is_async:
        for framework in frameworks.installed:
            call = framework.wrap_blocking(call)
        call = partial(_in_child if in_child else _in_thread, call)
    for outer in reversed(middleware):
        call = partial(_through, outer, call)
    if is_async or middleware:
        for framework in frameworks.installed:
            call = framework.wrap_async(call)
    return call


async def _call_async_hook(failure: tuple[Any, str], ctx: Context) -> None:
    job, error = failure
    await job.failed(ctx, error)


def _call_blocking_hook(failure: tuple[Any, str], ctx: ThreadContext) -> Any:
    job, error = failure
    return job.failed(ctx, error)


async def _through(middleware: Middleware, call: Call, job: Any, ctx: Context) -> Any:
    return await middleware(job, ctx, partial(call, job, ctx))


def _in_child(handler: Callable[..., Any], job: Any, ctx: Context) -> Awaitable[Any]:
    children: Children = ctx.box.children
    return children.run_handler(handler, job, ctx)


async def _in_thread(handler: Callable[..., Any], job: Any, ctx: Context) -> Any:
    """A thread cannot be stopped, so this waits for it, and no retry starts while it lives."""
    threads = ctx.box.threads
    blocking = ThreadContext(ctx, threads)
    call = threads.start(handler, job, blocking)
    try:
        await call.waiter
    except asyncio.CancelledError:
        await _outlast(call, blocking)
        if inspect.iscoroutine(call.result):
            call.result.close()
            raise
        if not ctx.interrupted:  # the caller's own cancellation
            raise
    finally:
        blocking.close()
    if call.error:
        raise call.error
    if call.result is not None and inspect.isawaitable(call.result):
        return await call.result  # an async handler behind a plain decorator
    if ctx.interrupted == "timeout":
        raise TimeoutError
    return call.result


async def _outlast(call: ThreadCall, blocking: ThreadContext) -> None:
    """Interrupts the thread's calls, and waits for it through any further cancellation."""
    loop = asyncio.get_running_loop()
    blocking.cancel_calls()
    closing = loop.call_later(CLEANUP, blocking.close)
    with anyio.CancelScope(shield=True):
        while not call.ended:
            call.waiter = loop.create_future()
            with suppress(asyncio.CancelledError):
                await call.waiter
    closing.cancel()
