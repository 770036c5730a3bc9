"""A job's steps, and messages to it."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from postbox.http.bodies import KIB
from postbox.http.endpoint import audit_change
from postbox.http.paging import Page, PageQuery, page, page_of
from postbox.http.routing import FOLLOWERS, Call, Id, Problem, Routes
from postbox.queues.admin.steps import StepInfo
from postbox.queues.definition.checks import MAX_INT
from postbox.queues.dispatch.arguments import MAX_BYTES
from postbox.queues.errors import JobEnded

routes = Routes()
Ordinal = Annotated[int, Meta(ge=1, le=MAX_INT)]


class NewMessage(Struct, forbid_unknown_fields=True):
    topic: str
    body: Annotated[Any, Meta(description="Any JSON, which `ctx.receive` returns.")] = None


class Unread(Struct):
    topic: str
    messages: int


@routes.get("/api/jobs/{id}/steps", scope=FOLLOWERS)
async def list_steps(call: Call, id: Id, query: PageQuery) -> Page[StepInfo]:
    """A job's steps with their times and results, in the order in which they began."""
    await call.box.jobs.get(id)
    steps = await call.box.jobs.steps(id, after=query.after(Ordinal) or 0, limit=query.limit + 1)
    return page(steps, query, lambda step: step.ordinal)


@routes.get("/api/jobs/{id}/messages", scope=FOLLOWERS)
async def count_unread_messages(call: Call, id: Id, query: PageQuery) -> Page[Unread]:
    """How many messages of each topic a job has yet to receive."""
    await call.box.jobs.get(id)
    unread = await call.box.jobs.unread(id)
    return page_of([Unread(*pair) for pair in unread.items()], query)


@routes.post(
    "/api/jobs/{id}/messages",
    scope="dispatch",
    errors=(409,),
    max_body=MAX_BYTES + 16 * KIB,
    audit=False,
)
async def send_message(call: Call, id: Id, body: NewMessage) -> None:
    """Send a message to a job that has not ended. It is kept until the job receives it."""
    try:
        await call.box.send(id, body.topic, body.body)
    except JobEnded as refusal:
        raise Problem(409, str(refusal)) from None
    if call.csrf_token:  # an operator at the dashboard; applications send too many to audit
        await audit_change(call, "POST /api/jobs/{id}/messages", {"id": id})
