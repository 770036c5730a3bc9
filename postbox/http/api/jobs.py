"""Queueing jobs, and following them."""

from datetime import datetime
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Raw, Struct

from postbox.http.bodies import KIB
from postbox.http.call import BACKEND
from postbox.http.intake import Intake
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Routes
from postbox.queues.admin.jobs import JobFilter, JobInfo, State
from postbox.queues.arguments import MAX_BYTES

routes = Routes(creators=False)
INTAKE = web.AppKey("intake", Intake)
_OPTIONS = ("queue", "delay", "at", "priority")


class NewJob(Struct, forbid_unknown_fields=True):
    name: str
    args: Annotated[Raw, Meta(extra_json_schema={"type": "object", "default": {}})] = Raw(b"{}")
    queue: Annotated[str | None, Meta(description="A queue other than the job's own.")] = None
    delay: Annotated[float | None, Meta(description="Seconds from now.")] = None
    at: Annotated[datetime, Meta(tz=True)] | None = None
    priority: Annotated[int | None, Meta(description="Higher runs first.")] = None


class Queued(Struct):
    id: Annotated[int, Meta(description="For a duplicate of a unique job, the id of the one that holds its key.")]


class JobQuery(PageQuery):
    state: list[State] | None = None
    queue: str | None = None
    name: str | None = None
    tag: str | None = None
    flow: Id | None = None


@routes.setup
def add_intake(app: web.Application) -> None:
    app[INTAKE] = Intake(app[BACKEND].box)


@routes.post("/api/jobs", scope="dispatch", status=201, max_body=MAX_BYTES + 16 * KIB, audit=False)
async def queue_job(call: Call, body: NewJob) -> Queued:
    """Queue a job. Its name and arguments are checked at once."""
    job = call.box.registry.build(body.name, bytes(body.args))
    options = {name: getattr(body, name) for name in _OPTIONS if getattr(body, name) is not None}
    return Queued(await call.request.app[INTAKE].dispatch(job, **options))


@routes.get("/api/jobs", scope=("read", "dispatch"))
async def list_jobs(call: Call, query: JobQuery) -> Page[JobInfo]:
    """Live and finished jobs, newest first."""
    matching = JobFilter(states=query.state, queue=query.queue, name=query.name, tag=query.tag, flow=query.flow)
    jobs = await call.box.jobs.find(matching, limit=query.limit + 1, before=query.after(int))
    return page(jobs, query, key=lambda job: job.id)


@routes.get("/api/jobs/{id}", scope=("read", "dispatch"))
async def get_job(call: Call, id: Id) -> JobInfo:
    """One job, with its result or the reason why it waits."""
    return await call.box.jobs.get(id)
