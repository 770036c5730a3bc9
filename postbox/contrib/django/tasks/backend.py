"""Stores tasks as jobs, and reads their results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.tasks import Task, TaskResult
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone
from django.utils.json import normalize_json
from django.utils.module_loading import import_string

from postbox.contrib.django.tasks import jobs, results
from postbox.contrib.django.transactions import dispatch


class Backend(BaseTaskBackend):
    """Its OPTIONS are settings for its tasks' jobs. Those under "tasks" are for one task each."""

    supports_async_task = True
    supports_defer = True
    supports_get_result = True
    supports_priority = True

    def validate_task(self, task: Task) -> None:
        """Django calls this as each task is defined, which is how a worker comes to know it."""
        super().validate_task(task)
        jobs.register(task, self.options)

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TaskResult:
        self.validate_task(task)
        job = jobs.job_class(task)(
            args=normalize_json(args),
            kwargs=normalize_json(kwargs),
            run_after=task.run_after,
            backend=self.alias,
        )
        at = task.run_after
        if at and timezone.is_naive(at):  # with USE_TZ = False
            at = timezone.make_aware(at, timezone.get_default_timezone())
        job_id = dispatch(job, queue=task.queue_name, priority=int(task.priority), at=at)
        result = results.enqueued(task, job_id, job)
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult:
        row = results.read(str(result_id))
        cls = row and self._job_class(row["name"])
        if not row or not cls:
            raise TaskResultDoesNotExist(result_id)
        return results.from_row(cls, row)

    def _job_class(self, name: str) -> type[jobs.TaskJob] | None:
        if name not in jobs.known:  # this process may not have imported its module yet
            with suppress(ImportError):
                found = import_string(name)
                if isinstance(found, Task):
                    jobs.register(found, self.options)
        return jobs.known.get(name)
