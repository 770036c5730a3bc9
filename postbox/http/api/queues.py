"""Queues, the processes that serve them, and schedules.

A change reaches every host, and outlasts restarts.
"""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated

from cronsim import CronSim
from msgspec import Meta, Raw, Struct, field
from msgspec.structs import asdict

from postbox.http.api.jobs import Queued
from postbox.http.bodies import KIB
from postbox.http.paging import Page, PageQuery, page, page_of
from postbox.http.routing import Call, Routes
from postbox.queues.admin.queues import ProcessInfo, QueueStatus
from postbox.queues.admin.schedules import ScheduleInfo
from postbox.queues.dispatch.arguments import MAX_BYTES
from postbox.queues.errors import UnknownId
from postbox.queues.options import Schedule

routes = Routes()
Name = Annotated[str, Meta(min_length=1, max_length=200)]


class Size(Struct, forbid_unknown_fields=True):
    concurrency: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        Meta(description="Slots in each process. null goes back to the configured number."),
    ]


class Restarted(Struct):
    processes: int


class NewSchedule(Struct, forbid_unknown_fields=True):
    job: Annotated[str, Meta(description="The job's name.")]
    cron: str
    args: Annotated[Raw, Meta(extra_json_schema={"type": "object", "default": {}})] = field(
        default_factory=lambda: Raw(b"{}")
    )
    timezone: str = "UTC"
    queue: Annotated[str | None, Meta(description="A queue other than the job's own.")] = None


class ExplainedSchedule(ScheduleInfo):
    in_words: str


@routes.get("/api/queues", scope="read")
async def list_queues(call: Call, query: PageQuery) -> Page[QueueStatus]:
    """Each queue's backlog, oldest job, expected wait and slots."""
    return page_of(await call.box.queues.status(), query)


@routes.post("/api/queues/{name}/pause", scope="admin")
async def pause_queue(call: Call, name: Name) -> None:
    """Start no more of a queue's jobs. Running ones go on."""
    await call.box.queues.pause(name)


@routes.post("/api/queues/{name}/resume", scope="admin")
async def resume_queue(call: Call, name: Name) -> None:
    """End a queue's pause."""
    await call.box.queues.resume(name)


@routes.post("/api/queues/{name}/resize", scope="admin")
async def resize_queue(call: Call, name: Name, body: Size) -> None:
    """Set a queue's slots in each process."""
    await call.box.queues.resize(name, body.concurrency)
    call.audit_detail["concurrency"] = body.concurrency


@routes.get("/api/processes", scope="read")
async def list_processes(call: Call, query: PageQuery) -> Page[ProcessInfo]:
    """Live workers, with their pools of slots."""
    return page_of(await call.box.queues.processes(), query)


@routes.post("/api/processes/restart", scope="admin")
async def restart_processes(call: Call) -> Restarted:
    """Ask every worker to exit after its running jobs, so that its supervisor starts it again."""
    return Restarted(await call.box.queues.restart())


@routes.get("/api/schedules", scope="read")
async def list_schedules(call: Call, query: PageQuery) -> Page[ExplainedSchedule]:
    """Schedules, with their last and next run: the declared ones, then those that were put."""
    was_declared, after = query.after(tuple[bool, str]) or (True, "")
    schedules = await call.box.schedules.list(
        after="" if was_declared else after, limit=query.limit + 1
    )
    unseen = [each for each in schedules if not each.declared or each.name > after]
    explained = [_explained(each) for each in unseen[: query.limit + 1]]
    return page(explained, query, key=attrgetter("declared", "name"))


@routes.get("/api/schedules/{name}", scope="read")
async def get_schedule(call: Call, name: Name) -> ExplainedSchedule:
    """One schedule."""
    return _explained(await call.box.schedules.get(name))


@routes.put("/api/schedules/{name}", scope="admin", max_body=MAX_BYTES + 16 * KIB)
async def put_schedule(call: Call, name: Name, body: NewSchedule) -> ExplainedSchedule:
    """Make a schedule, or replace the one of this name. It stays until it is deleted."""
    job = call.box.registry.build(body.job, bytes(body.args))
    await call.box.schedules.put(
        name, job, cron=body.cron, timezone=body.timezone, queue=body.queue
    )
    call.audit_detail |= {"job": body.job, "cron": body.cron, "timezone": body.timezone}
    return _explained(await call.box.schedules.get(name))


@routes.delete("/api/schedules/{name}", scope="admin")
async def delete_schedule(call: Call, name: Name) -> None:
    """Delete a schedule that was put. Jobs that it has queued stay."""
    if not await call.box.schedules.delete(name):
        raise UnknownId(f"There is no schedule {name!r}.")


@routes.post("/api/schedules/{name}/run", scope="admin", status=201)
async def run_schedule(call: Call, name: Name) -> Queued:
    """Queue a schedule's job now. Its next run stays as it is."""
    return Queued(await call.box.schedules.run_now(name))


@routes.post("/api/schedules/{name}/pause", scope="admin")
async def pause_schedule(call: Call, name: Name) -> None:
    """Stop a schedule from firing."""
    await call.box.schedules.pause(name)


@routes.post("/api/schedules/{name}/resume", scope="admin")
async def resume_schedule(call: Call, name: Name) -> None:
    """End a schedule's pause."""
    await call.box.schedules.pause(name, False)


def _explained(schedule: ScheduleInfo) -> ExplainedSchedule:
    return ExplainedSchedule(**asdict(schedule), in_words=_in_words(Schedule(schedule.cron).line))


def _in_words(cron: str) -> str:
    return CronSim(cron, datetime.now(UTC)).explain()
