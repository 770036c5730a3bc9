"""The context of a handler in a thread. Its calls run as tasks on the worker's loop."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any, cast

from postbox.queues.blocking_context import BlockingContext, BlockingDatabase
from postbox.queues.context import Context
from postbox.queues.threads.threads import Threads

# The task that holds the caller's open transaction.
_holder: contextvars.ContextVar[asyncio.Task[Any] | None] = contextvars.ContextVar(
    "postbox transaction holder", default=None
)
_UNSET = object()


class ThreadContext(BlockingContext):
    """On the loop itself it acts as the async `Context`, for the code that `wait` runs there."""

    __slots__ = ("_closed", "_ctx", "_tasks", "_threads")

    def __init__(self, ctx: Context, threads: Threads) -> None:
        self._ctx = ctx
        self._threads = threads
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False

    @property
    def id(self) -> int:
        return self._ctx.id

    @property
    def queue(self) -> str:
        return self._ctx.queue

    @property
    def attempt(self) -> int:
        return self._ctx.attempt

    @property
    def is_last_try(self) -> bool:
        return self._ctx.is_last_try

    @property
    def interrupted(self) -> str | None:
        return self._ctx.interrupted

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        return self._ctx.log

    @property
    def deps(self) -> Any:
        return self._ctx.deps

    @property
    def box(self) -> Any:
        return self._ctx.box

    @property
    def db(self) -> BlockingDatabase:
        return BlockingDatabase(self._ctx.db, self._run)

    def transaction(self, **options: Any) -> AbstractContextManager[BlockingDatabase]:
        if self._on_loop():
            return cast(Any, self._ctx.transaction(**options))  # type: ignore[no-any-return]
        return self._transaction(options)

    def cancel_calls(self) -> None:
        """The calls under way raise InterruptedError, and an open transaction rolls back."""
        for task in self._tasks:
            task.cancel()

    def close(self) -> None:
        """As `cancel_calls`, and all later calls raise too."""
        self._closed = True
        if self._tasks:
            self.cancel_calls()

    def _on_loop(self) -> bool:
        return threading.get_ident() == self._threads.loop_thread

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        call = getattr(self._ctx, method)
        if inspect.iscoroutinefunction(call):
            return self._run(call, *args, **kwargs)
        return call(*args, **kwargs)

    def _run(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._on_loop():
            return call(*args, **kwargs)
        return self._wait(call, *args, **kwargs)

    def _wait(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._on_loop():
            raise RuntimeError("ctx.wait would block the event loop here. Use await.")
        if getattr(call, "__self__", None) is self:
            return call(*args, **kwargs)  # in this thread, so that a dispatch joins its transaction
        return self._start(partial(call, *args, **kwargs)).result()

    def _start(self, call: Callable[[], Any]) -> futures.Future[Any]:
        answer: futures.Future[Any] = futures.Future()
        self._threads.loop.call_soon_threadsafe(self._begin, call, answer)
        return answer

    def _begin(self, call: Callable[[], Any], answer: futures.Future[Any]) -> None:
        if self._threads.background.is_closed:
            answer.set_exception(self._interruption())
        else:
            self._threads.background.start_in_context(self._answer, call, answer)

    async def _answer(self, call: Callable[[], Any], answer: futures.Future[Any]) -> None:
        try:
            answer.set_result(await self._serve(call))
        except BaseException as error:  # it is the thread's to raise
            answer.set_exception(error)

    async def _serve(self, call: Callable[[], Any]) -> Any:
        # After its transaction has been rolled back, a statement must not commit by itself.
        holder = _holder.get()
        if self._closed or (holder and holder.cancelling()):
            raise self._interruption()
        task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._tasks.add(task)
        try:
            result = call()
            return await result if inspect.isawaitable(result) else result
        except asyncio.CancelledError:
            raise self._interruption() from None
        finally:
            self._tasks.remove(task)

    def _interruption(self) -> InterruptedError:
        return InterruptedError(f"job {self.id} has stopped: {self.interrupted or 'it has ended'}")

    @contextmanager
    def _transaction(self, options: dict[str, Any]) -> Iterator[BlockingDatabase]:
        """A task enters the async block, and stays in it until the thread leaves its own."""
        entered: futures.Future[tuple[Any, contextvars.Context]] = futures.Future()
        leaving: futures.Future[Exception | None] = futures.Future()
        leaving.set_running_or_notify_cancel()  # so that the task's cancellation leaves it open

        async def hold() -> None:
            async with self._ctx.transaction(**options) as connection:
                _holder.set(asyncio.current_task())
                entered.set_result((connection, contextvars.copy_context()))
                if error := await asyncio.wrap_future(leaving):
                    raise error

        held = self._start(hold)
        futures.wait([entered, held], return_when=futures.FIRST_COMPLETED)
        if not entered.done():
            held.result()
        connection, variables = entered.result()
        try:
            with _adopting(variables):
                yield BlockingDatabase(connection, self._run)
        except Exception as error:
            leaving.set_result(error)
            held.result()  # raises it, or the outage that caused it
            raise
        except BaseException:
            leaving.set_result(self._interruption())
            with suppress(Exception):
                held.result()
            raise
        leaving.set_result(None)
        held.result()


@contextmanager
def _adopting(variables: contextvars.Context) -> Iterator[None]:
    """Gives this thread the variables by which calls join an open transaction."""
    tokens = [
        variable.set(value)
        for variable, value in variables.items()
        if variable.get(_UNSET) is not value
    ]
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)
