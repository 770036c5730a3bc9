"""The methods of `BlockingContext` that are steps."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar, Unpack, overload

from postbox.queues.dispatch.plans import Options
from postbox.queues.errors import Duration
from postbox.queues.flows import Work
from postbox.queues.steps import values
from postbox.queues.steps.context import check_step, replay
from postbox.queues.steps.journal import Step, current_step, refuse_inside_step

Params = ParamSpec("Params")
Result = TypeVar("Result")


class BlockingSteps(ABC):
    __slots__ = ()

    @property
    @abstractmethod
    def id(self) -> int: ...

    @overload
    def step(
        self,
        name: str,
        function: Callable[Params, Awaitable[Result]],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result: ...

    @overload
    def step(
        self,
        name: str,
        function: Callable[Params, Result],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result: ...

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function and store its result. A later run gets that back, without the call."""
        if self._on_loop():
            return self._call("step", name, function, *args, **kwargs)
        check_step(self.id, name, function)
        step: Step = self._call("_begin_step", name)
        if step.is_over:
            return replay(step, partial(self._call, "_step_is_unreadable"))
        inside = current_step.set((self.id, name))
        try:
            result = function(*args, **kwargs)
            if inspect.isawaitable(result):
                result = self._wait(_awaited, result)
        except Exception as error:
            self._call("_fail_step", step, self._portable(error), values.encode_error(error))
            raise
        finally:
            current_step.reset(inside)
        try:
            step.value = values.encode(result)
        except Exception as problem:
            self._call("_refuse_step", step, self._portable(problem))
        self._call("_finish_step", step)
        return result

    def sleep(self, name: str, duration: Duration) -> Any:
        """Give up the slot, and go on from here once the time has passed."""
        return self._call_outside_step("sleep", name, duration)

    def receive(self, topic: str, *, timeout: Duration | None = None) -> Any:
        """Give up the slot until a message of this topic is there, and return its body."""
        return self._call_outside_step("receive", topic, timeout=timeout)

    def run(self, name: str, work: Work, **options: Unpack[Options]) -> Any:
        """Queue a job or flow, give up the slot until it has ended, and return its result."""
        return self._call_outside_step("run", name, work, **options)

    def send(self, job_id: int, topic: str, body: object = None, *, connection: Any = None) -> Any:
        """Send a message to a job, once. It joins an open `transaction()`."""
        raw = connection and connection.raw
        return self._call_outside_step("send", job_id, topic, body, connection=raw)

    def _call_outside_step(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Checked on this side, since a worker cannot see into its child process."""
        refuse_inside_step(self.id, f"ctx.{method}")
        return self._call(method, *args, **kwargs)

    def _on_loop(self) -> bool:
        """Whether the caller is async code that `wait` runs on the worker's loop."""
        return False

    def _portable(self, error: Exception) -> Exception:
        """The error in a form that `_call` can carry."""
        return error

    @abstractmethod
    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call this method of the job's `Context`.

        Async code that `wait` runs gets the coroutine, so the callers pass on even a None.
        """

    @abstractmethod
    def _wait(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any: ...


async def _awaited(result: Awaitable[Result]) -> Result:
    return await result
