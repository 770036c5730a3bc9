"""Jobs as django.tasks describes them."""

from __future__ import annotations

import builtins
import re
from copy import copy
from typing import Any

import msgspec
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from postbox.contrib.django.database import fetch
from postbox.database import Queries

sql = Queries(__file__)
UNKNOWN_WORKER = "unknown"  # Postbox keeps only the worker of a running or successful attempt
_STATUSES = {
    "running": TaskResultStatus.RUNNING,
    "succeeded": TaskResultStatus.SUCCESSFUL,
    "failed": TaskResultStatus.FAILED,
    "cancelled": TaskResultStatus.FAILED,
}
# In a traceback, the class that follows the last line of a stack. A group's lines have a margin.
_RAISED = re.compile(r"^(?:  (?![ |]*[|+]).*\n|  \|   .*\n  \| )([\w.<>]+)(?=:|$)", re.MULTILINE)


def read(result_id: str) -> dict[str, Any] | None:
    """On Django's connection, which sees a task that its open transaction has queued."""
    if not re.fullmatch(r"[0-9]{1,18}", result_id):
        return None
    rows = fetch(sql.job, int(result_id))
    return rows[0] if rows else None


def enqueued(task: Task, job_id: int, job: Any) -> TaskResult:
    return _result(task, job_id, job, enqueued_at=timezone.now())


def running(task: Task, job_id: int, job: Any, attempt: int) -> TaskResult:
    """As much as is known without a query."""
    now = timezone.now()
    return _result(
        task,
        job_id,
        job,
        status=TaskResultStatus.RUNNING,
        started_at=now,
        last_attempted_at=now,
        worker_ids=[UNKNOWN_WORKER] * attempt,
    )


def from_row(cls: Any, row: dict[str, Any]) -> TaskResult:
    """`cls` is the class of the task's jobs."""
    job = cls.__jobspec__.decode(row["args_text"])
    status = _STATUSES.get(row["state"], TaskResultStatus.READY)
    errors = list(map(_task_error, row["errors"], row["tracebacks"]))
    if row["state"] == "cancelled" or (status == TaskResultStatus.FAILED and not errors):
        errors.append(TaskError(exception_class_path="postbox.JobFailed", traceback=row["error"]))
    attempts = row["attempts"] + (status == TaskResultStatus.RUNNING)
    worker_ids = [UNKNOWN_WORKER] * attempts
    if row["process"] is not None:
        worker_ids[-1] = str(row["process"])
    result = _result(
        _as_enqueued(cls.TASK, row, job),
        row["id"],
        job,
        status=status,
        enqueued_at=row["created_at"],
        started_at=row["first_started_at"],
        last_attempted_at=row["started_at"],
        finished_at=row["finished_at"],
        errors=errors,
        worker_ids=worker_ids,
    )
    return returning(result, msgspec.json.decode(row["result"] or "null"))


def returning(result: TaskResult, value: Any) -> TaskResult:
    object.__setattr__(result, "_return_value", value)  # as Django's own backends set it
    return result


def _result(task: Task, job_id: int, job: Any, **known: Any) -> TaskResult:
    fields = {
        "status": TaskResultStatus.READY,
        "enqueued_at": None,
        "started_at": None,
        "last_attempted_at": None,
        "finished_at": None,
        "errors": [],
        "worker_ids": [],
        **known,
    }
    return TaskResult(
        task=task, id=str(job_id), args=job.args, kwargs=job.kwargs, backend=job.backend, **fields
    )


def _as_enqueued(task: Task, row: dict[str, Any], job: Any) -> Task:
    """Not `using`, which would refuse a queue or priority that an operator has given the job."""
    task = copy(task)
    object.__setattr__(task, "queue_name", row["queue"])
    object.__setattr__(task, "priority", row["priority"])
    object.__setattr__(task, "run_after", job.run_after)
    object.__setattr__(task, "backend", job.backend)
    return task


def _task_error(summary: str, traceback: str | None) -> TaskError:
    """A summary begins with the class's bare name, and the traceback has its module too."""
    name = summary.partition(":")[0]
    raised = _RAISED.findall(traceback or "")
    named = [path for path in raised if path.rpartition(".")[2] == name]
    if named:
        path = named[-1]
    elif name.endswith("Error") and hasattr(builtins, name):  # a timeout ends in a cancellation
        path = name
    else:  # a Fail, whose summary is only its message
        path = raised[-1] if raised else "postbox.JobFailed"
    return TaskError(
        exception_class_path=path if "." in path else f"builtins.{path}",
        traceback=traceback or summary,
    )
