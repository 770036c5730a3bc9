"""Queueing jobs, and following them."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from postbox.http.bodies import KIB
from postbox.http.endpoint import audit_change
from postbox.http.paging import Page, PageQuery, cursor_for, page_of
from postbox.http.routing import FOLLOWERS, Call, Id, Routes
from postbox.queues.admin.jobs import FailedAttempt, Failures, JobFilter, JobInfo, State
from postbox.queues.admin.search import Reach
from postbox.queues.dispatch.arguments import MAX_BYTES

routes = Routes()
_OPTIONS = ("queue", "delay", "at", "priority")
PageSize = Annotated[int, Meta(ge=1, le=1000)]
Text = Annotated[str, Meta(max_length=500)]
Argument = Annotated[str, Meta(pattern="^[^=]+=", max_length=500)]


class NewJob(Struct, forbid_unknown_fields=True):
    name: str
    args: Annotated[Raw, Meta(extra_json_schema={"type": "object", "default": {}})] = field(
        default_factory=lambda: Raw(b"{}")
    )
    queue: Annotated[str | None, Meta(description="A queue other than the job's own.")] = None
    delay: Annotated[float | None, Meta(description="Seconds from now.")] = None
    at: Annotated[datetime, Meta(tz=True)] | None = None
    priority: Annotated[int | None, Meta(description="Higher runs first.")] = None


class Queued(Struct):
    id: Annotated[
        int,
        Meta(description="For a duplicate of a unique job, the id of the one that holds its key."),
    ]


class JobSearch(Struct, kw_only=True, forbid_unknown_fields=True):
    """Secret arguments never match."""

    state: list[State] | None = None
    queue: str | None = None
    name: str | None = None
    hide: Annotated[list[str] | None, Meta(description="Job names to leave out.")] = None
    tag: str | None = None
    flow: Id | None = None
    process: Annotated[Text | None, Meta(description="A worker's id from /api/processes.")] = None
    silenced: Annotated[
        bool | None, Meta(description="Whether it succeeded under a silenced name or tag.")
    ] = None
    q: Annotated[Text | None, Meta(description="Text in the name, the arguments or the error.")] = (
        None
    )
    arg: Annotated[
        list[Argument], Meta(max_length=10, description="An argument's value, as in user_id=7.")
    ] = []
    cause: Annotated[Text | None, Meta(description="A cause from /api/failures.")] = None

    def __post_init__(self) -> None:
        if len({pair.partition("=")[0] for pair in self.arg}) < len(self.arg):
            raise ValueError("arg names an argument more than once")

    def matching(self) -> JobFilter:
        return JobFilter(
            states=self.state,
            queue=self.queue,
            name=self.name,
            hidden_names=self.hide,
            tag=self.tag,
            flow=self.flow,
            process=self.process,
            silenced=self.silenced,
            text=self.q,
            args=dict(pair.split("=", 1) for pair in self.arg),
            cause=self.cause,
        )


class JobQuery(JobSearch, kw_only=True):
    limit: PageSize = 100
    cursor: Annotated[str | None, Meta(description="`next` of the page before.")] = None


class JobPage(Page[JobInfo]):
    searched_to: Annotated[
        Reach | None, Meta(description="Set if time ran out before the page was full.")
    ] = None


class Why(Struct):
    reason: str


class JobKind(Struct):
    """Durations are in seconds, and null is unset."""

    name: str
    queue: str
    tries: int | None
    timeout: float | None
    backoff: list[float]
    retry_for: float | None
    unique: bool | str
    unique_for: float | None
    limits: list[str]


@routes.post("/api/jobs", scope="dispatch", status=201, max_body=MAX_BYTES + 16 * KIB, audit=False)
async def queue_job(call: Call, body: NewJob) -> Queued:
    """Queue a job. Its name and arguments are checked at once."""
    job = call.box.registry.build(body.name, bytes(body.args))
    options = {name: getattr(body, name) for name in _OPTIONS if getattr(body, name) is not None}
    job_id = await call.box.dispatch(job, **options)
    if call.csrf_token:  # an operator at the dashboard; applications queue too many to audit
        await audit_change(call, "POST /api/jobs", {"name": body.name, "id": job_id})
    return Queued(job_id)


@routes.get("/api/jobs", scope=FOLLOWERS)
async def list_jobs(call: Call, query: JobQuery) -> JobPage:
    """Live and finished jobs, newest first. A search that stops early says how far it got:
    follow `next`.
    """
    paging = PageQuery(limit=query.limit, cursor=query.cursor)
    found = await call.box.jobs.search(query.matching(), limit=query.limit, before=paging.after(Id))
    return JobPage(
        found.jobs, None if found.before is None else cursor_for(found.before), found.searched_to
    )


@routes.get("/api/jobs/{id}", scope=FOLLOWERS)
async def get_job(call: Call, id: Id) -> JobInfo:
    """One job, with its result or the reason why it waits."""
    return await call.box.jobs.get(id)


@routes.get("/api/jobs/{id}/attempts", scope=FOLLOWERS)
async def list_attempts(call: Call, id: Id, query: PageQuery) -> Page[FailedAttempt]:
    """A job's failed attempts with their tracebacks, newest first."""
    await call.box.jobs.get(id)
    return page_of((await call.box.jobs.attempts(id))[::-1], query)


@routes.get("/api/jobs/{id}/why", scope=FOLLOWERS)
async def explain_wait(call: Call, id: Id) -> Why:
    """Why a job is not running, with its place in line."""
    return Why(await call.box.jobs.why(id))


@routes.get("/api/failures", scope="read")
async def group_failures(call: Call) -> Failures:
    """Failed jobs by name and cause: the 100 largest groups."""
    return await call.box.jobs.failures()


@routes.get("/api/kinds", scope="read")
async def list_kinds(call: Call, query: PageQuery) -> Page[JobKind]:
    """The jobs that this host knows, with their settings."""
    return page_of([JobKind(**kind) for kind in call.box.registry.describe()], query)
