"""One run of a task: its context, and the signals that Django sends around it."""

from __future__ import annotations

from dataclasses import replace
from traceback import format_exception
from typing import Any

from django.tasks import Task, TaskContext, TaskResultStatus, task_backends
from django.tasks.base import TaskError
from django.tasks.signals import task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json

from postbox.contrib.django.connections import is_outage
from postbox.contrib.django.tasks import results
from postbox.queues.blocking_context import BlockingContext
from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway, Fail, Held, Hold, Release

_SPEND_NO_TRY = (DatabaseAway, Held, Hold, Release)


class Run:
    def __init__(self, job: Any, ctx: BlockingContext | Context) -> None:
        self.args: list[Any] = job.args
        self._job = job
        self._ctx = ctx
        self._sender = type(task_backends[job.backend])

    def start(self) -> None:
        task = self._job.TASK
        row = results.read(str(self._ctx.id)) if is_watched(task) else None
        if row:
            self._result = results.from_row(type(self._job), row)
        else:
            self._result = results.running(task, self._ctx.id, self._job, self._ctx.attempt)
        if task.takes_context:
            self.args = [TaskContext(task_result=self._result), *self.args]
        task_started.send(self._sender, task_result=self._result)

    def succeed(self, value: Any) -> None:
        if self._ctx.interrupted == "timeout":  # a thread, which could not be stopped
            self.fail(TimeoutError())
        else:
            self._finish(TaskResultStatus.SUCCESSFUL, [], value)

    def fail(self, error: BaseException) -> None:
        """A task that will run again has not finished."""
        ctx = self._ctx
        if isinstance(error, _SPEND_NO_TRY) or is_outage(error) or ctx.interrupted == "put_back":
            return
        if ctx.is_last_try or isinstance(error, Fail) or ctx.interrupted == "cancel":
            cls = TimeoutError if ctx.interrupted == "timeout" else type(error)
            raised = TaskError(
                exception_class_path=f"{cls.__module__}.{cls.__qualname__}",
                traceback="".join(format_exception(error)),
            )
            self._finish(TaskResultStatus.FAILED, [raised], None)

    def _finish(self, status: TaskResultStatus, errors: list[TaskError], value: Any) -> None:
        errors = [*self._result.errors, *errors]
        result = replace(self._result, status=status, errors=errors, finished_at=timezone.now())
        # A receiver's error must not make the task run again.
        task_finished.send_robust(self._sender, task_result=results.returning(result, value))


def is_watched(task: Task) -> bool:
    """Whether the task or a receiver could look at its result. Django's own only log its state."""
    receivers = len(task_started.receivers) + len(task_finished.receivers)
    return bool(task.takes_context) or receivers > 2


def to_json(value: Any) -> Any:
    try:
        return normalize_json(value)
    except (TypeError, ValueError) as error:  # running it again would only repeat its effects
        raise Fail(f"{type(error).__name__}: {error}") from error
