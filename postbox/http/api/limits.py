"""Limits and budgets."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from postbox.config.queues import LimitSettings
from postbox.config.section import given
from postbox.http.api.queues import Name
from postbox.http.paging import Page, PageQuery, page_of
from postbox.http.routing import Call, Routes
from postbox.queues.admin.limits import LimitInfo
from postbox.queues.options import Limit

routes = Routes()
Seconds = Annotated[float, Meta(gt=0, le=366 * 86_400)]


class NewHold(Struct, forbid_unknown_fields=True):
    reason: Annotated[str, Meta(min_length=1, max_length=500)]
    seconds: Annotated[
        Seconds | None, Meta(description="By default, until the limit's daily reset.")
    ] = None


class Rule(LimitSettings):
    """The whole rule, as /api/limits shows it: what is left out is unset."""


@routes.get("/api/limits", scope="read")
async def list_limits(call: Call, query: PageQuery) -> Page[LimitInfo]:
    """Each limit's rule, use, hold, time of reset, and forecast for the day."""
    return page_of(await call.box.limits.list(), query)


@routes.post("/api/limits/{name}/hold", scope="admin")
async def hold_limit(call: Call, name: Name, body: NewHold) -> None:
    """Make the limit's jobs wait, on every host."""
    await call.box.limits.hold(name, body.reason, body.seconds)
    call.audit_detail |= asdict(body)


@routes.delete("/api/limits/{name}/hold", scope="admin")
async def lift_hold(call: Call, name: Name) -> None:
    """End a hold now."""
    await call.box.limits.lift(name)


@routes.put("/api/limits/{name}/override", scope="admin")
async def override_limit(call: Call, name: Name, body: Rule) -> None:
    """Replace a limit's rule. It outlasts restarts."""
    await call.box.limits.override(name, Limit(**given(body)))
    call.audit_detail |= given(body)


@routes.delete("/api/limits/{name}/override", scope="admin")
async def reset_limit(call: Call, name: Name) -> None:
    """Go back to the rule that workers declared."""
    await call.box.limits.override(name, None)
