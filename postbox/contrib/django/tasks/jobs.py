"""A job class for each task, named like the task's function."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from asgiref.sync import sync_to_async
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, Task

from postbox.contrib.django.tasks.runs import Run, is_watched, to_json
from postbox.queues.blocking_context import BlockingContext
from postbox.queues.context import Context
from postbox.queues.job import Job, JobType

PER_TASK = "tasks"  # a key of the backend's OPTIONS
known: dict[str, type[TaskJob]] = {}


class TaskJob(Job, abstract=True, omit_defaults=True):
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    run_after: datetime | None = None
    backend: str = DEFAULT_TASK_BACKEND_ALIAS

    TASK: ClassVar[Task]


class BlockingTaskJob(TaskJob, abstract=True):
    def handle(self, ctx: BlockingContext) -> Any:
        run = Run(self, ctx)
        run.start()
        try:
            value = to_json(self.TASK.func(*run.args, **self.kwargs))
        except BaseException as error:
            run.fail(error)
            raise
        run.succeed(value)
        return value


class AsyncTaskJob(TaskJob, abstract=True):
    async def handle(self, ctx: Context) -> Any:
        run = Run(self, ctx)
        await self._call(run.start)
        try:
            value = to_json(await self.TASK.func(*run.args, **self.kwargs))
        except BaseException as error:
            await self._call(run.fail, error)
            raise
        await self._call(run.succeed, value)
        return value

    async def _call(self, method: Any, *args: Any) -> None:
        """Reading the result, and the project's receivers, need a thread. Django's own do not."""
        if is_watched(self.TASK):
            await sync_to_async(method)(*args)
        else:
            method(*args)


def register(task: Task, options: Mapping[str, Any]) -> None:
    """Make the task's job class, unless its function has one."""
    name = task.module_path
    if name in known and known[name].TASK.func is task.func:
        return
    settings = {key: value for key, value in options.items() if key != PER_TASK}
    namespace = {
        "__module__": task.func.__module__,
        "__reduce__": _reduce,
        "job_name": name,
        "queue": task.queue_name,
        "priority": int(task.priority),
        "TASK": task,
        **settings,
        **options.get(PER_TASK, {}).get(name, {}),
    }
    base = AsyncTaskJob if inspect.iscoroutinefunction(task.func) else BlockingTaskJob
    cls: Any = JobType(task.name, (base,), namespace)
    known[name] = cls


def job_class(task: Task) -> type[TaskJob]:
    """The class under which the task is stored, as for `chain(job_class(task)(args=[1]), ...)`."""
    if task.module_path not in known:
        raise LookupError(f"The backend of {task.module_path} is not Postbox's.")
    return known[task.module_path]


def _reduce(job: TaskJob) -> tuple[Any, ...]:
    """No module has the class under its name, so a child process is sent the task's."""
    fields = {name: getattr(job, name) for name in job.__struct_fields__}
    return _restore, (job.TASK.module_path, fields)


def _restore(name: str, fields: dict[str, Any]) -> TaskJob:
    return known[name](**fields)
