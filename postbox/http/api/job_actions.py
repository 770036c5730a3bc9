"""Editing, retrying, cancelling, hurrying and deleting jobs: one, or all that match."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from postbox.http.api.job_steps import Ordinal
from postbox.http.api.jobs import JobSearch
from postbox.http.bodies import KIB
from postbox.http.routing import Call, Id, Problem, Routes
from postbox.masking import MASK
from postbox.queues.admin.editing import EditRefused
from postbox.queues.admin.jobs import JobFilter, JobInfo, Retried
from postbox.queues.dispatch.arguments import MAX_BYTES

routes = Routes()
NewArguments = Annotated[
    dict[str, Any] | None,
    Meta(description="New arguments. One that still shows the mask keeps its value."),
]


class Retry(Struct, forbid_unknown_fields=True):
    args: NewArguments = None
    from_step: Annotated[
        Ordinal | None, Meta(description="The ordinal of the first step to call again.")
    ] = None

    def __post_init__(self) -> None:
        if self.args is not None and self.from_step is not None:
            raise ValueError("give either args or from_step, not both")


class Edit(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    args: NewArguments = None
    queue: str | None = None
    priority: Annotated[int | None, Meta(description="Higher runs first.")] = None
    at: Annotated[datetime, Meta(tz=True)] | None = None


class Selection(JobSearch, kw_only=True, omit_defaults=True):
    ids: Annotated[list[Id], Meta(max_length=10_000)] | None = None
    all: Annotated[
        bool,
        Meta(
            description="Needed when there is no condition, so that none is left out by accident."
        ),
    ] = False


class BulkAction(Struct, forbid_unknown_fields=True):
    action: Literal["retry", "cancel", "run", "delete"]
    matching: Selection


class Changed(Struct):
    jobs: int
    conflicts: Annotated[
        int, Meta(description="Jobs that were not retried, since another holds their unique key.")
    ] = 0

    @classmethod
    def by(cls, retried: Retried) -> "Changed":
        return cls(len(retried.ids), len(retried.conflicts))


@routes.patch("/api/jobs/{id}", scope="admin", errors=(409,), max_body=MAX_BYTES + 16 * KIB)
async def edit_job(call: Call, id: Id, body: Edit) -> JobInfo:
    """Change the arguments, queue, priority or time of a job that waits to run."""
    try:
        await call.box.jobs.edit(id, **asdict(body))
    except EditRefused as refusal:
        raise Problem(409, str(refusal)) from None
    call.audit_detail["edited"] = [
        name for name, value in asdict(body).items() if value is not None
    ]
    return await call.box.jobs.get(id)


@routes.post("/api/jobs/{id}/retry", scope="admin", errors=(409,), max_body=MAX_BYTES + 16 * KIB)
async def retry_job(call: Call, id: Id, body: Retry) -> JobInfo:
    """Queue a failed or cancelled job afresh, under its id."""
    jobs = call.box.jobs
    job = await jobs.get(id)
    if job.state not in ("failed", "cancelled"):
        raise _refusal(job, "retried")
    if body.args is not None:
        retried = await jobs.retry_with(id, body.args)
    elif body.from_step is not None:
        retried = await jobs.retry_from(id, body.from_step)
        call.audit_detail["from_step"] = body.from_step
    else:
        retried = await jobs.retry(JobFilter(ids=[id]))
    if id in retried.conflicts:
        raise Problem(409, f"Job {retried.conflicts[id]} is queued with the same unique key.")
    if not retried.ids:
        raise Problem(
            409, f"Job {id} was cancelled by its chain or batch. Retry the member that failed."
        )
    call.audit_detail["edited"] = body.args is not None
    return await jobs.get(id)


@routes.post("/api/jobs/{id}/cancel", scope="admin", errors=(409,))
async def cancel_job(call: Call, id: Id) -> JobInfo:
    """Cancel a job. A running one is interrupted, and shows as cancelled once it has stopped."""
    return await _after(call, id, await call.box.jobs.cancel(JobFilter(ids=[id])), "cancelled")


@routes.post("/api/jobs/{id}/run", scope="admin", errors=(409,))
async def run_job_now(call: Call, id: Id) -> JobInfo:
    """Make a job due now, or a running one once it releases itself. Limits and pauses apply."""
    return await _after(
        call, id, await call.box.jobs.run_now(JobFilter(ids=[id])), "brought forward"
    )


@routes.delete("/api/jobs/{id}", scope="admin", errors=(409,))
async def delete_job(call: Call, id: Id) -> None:
    """Delete a job that is not running."""
    if not await call.box.jobs.delete(JobFilter(ids=[id])):
        raise _refusal(await call.box.jobs.get(id), "deleted")


@routes.post("/api/job-actions", scope="admin")
async def act_on_jobs(call: Call, body: BulkAction) -> Changed:
    """Act on every job that matches and whose state allows it, a thousand at a time."""
    if not any(asdict(body.matching).values()):
        raise Problem(422, "matching has no condition. To mean every job, set all to true.")
    jobs = call.box.jobs
    matching = replace(body.matching.matching(), ids=body.matching.ids)
    if body.action == "retry":
        changed = Changed.by(await jobs.retry(matching))
    else:
        act = {"cancel": jobs.cancel, "run": jobs.run_now, "delete": jobs.delete}[body.action]
        changed = Changed(len(await act(matching)))
    audited = replace(body, matching=_without_typed_values(body.matching, changed))
    call.audit_detail |= {**msgspec.to_builtins(audited), "jobs": changed.jobs}
    return changed


def _without_typed_values(selection: Selection, changed: Changed) -> Selection:
    """Someone who looks for the jobs with a leaked secret types that secret."""
    return replace(
        selection,
        q=selection.q and MASK,
        # A cause that matched is a stored one, which holds no secret.
        cause=selection.cause if changed.jobs else selection.cause and MASK,
        arg=[f"{pair.partition('=')[0]}={MASK}" for pair in selection.arg],
    )


async def _after(call: Call, job_id: int, changed: list[int], done: str) -> JobInfo:
    job = await call.box.jobs.get(job_id)
    if not changed:
        raise _refusal(job, done)
    return job


def _refusal(job: JobInfo, done: str) -> Problem:
    return Problem(409, f"Job {job.id} cannot be {done}: its state is {job.state}.")
