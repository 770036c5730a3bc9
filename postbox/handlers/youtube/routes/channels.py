"""Syncing a channel's videos by hand, and how well channels are followed."""

import datetime as dt
from typing import Annotated

from msgspec import Meta, Struct

from postbox.database import Queries
from postbox.handlers.profiles.routes.profiles import QueuedForProfile
from postbox.handlers.profiles.store.listings import get_profile
from postbox.handlers.youtube.jobs.statistics import sync_jobs
from postbox.handlers.youtube.store.polls import Coverage, coverage
from postbox.http.paging import Page, PageQuery, from_rows, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()
sql = Queries(__file__)


class SyncRequest(Struct, forbid_unknown_fields=True):
    full: Annotated[bool, Meta(description="Every upload, at two units for each fifty.")] = False


class Subscription(Struct):
    """Its callback and secret are never shown."""

    profile_id: int
    handle: str | None
    title: str | None
    live: bool
    pending_mode: str | None
    expires_at: dt.datetime | None
    ask_again_at: dt.datetime | None
    polled_at: dt.datetime | None
    problem: str | None


class SubscriptionQuery(PageQuery):
    troubled: Annotated[bool, Meta(description="Only those with a problem.")] = False


@routes.post("/api/profiles/{id}/sync", scope="dispatch", status=202, errors=(404, 409))
async def sync_videos(call: Call, id: Id, body: SyncRequest) -> QueuedForProfile:
    """Store the statistics of a YouTube channel's recent videos, or of all of them."""
    if (await get_profile(call.db, id)).platform != "youtube":
        raise Problem(409, f"Profile {id} is not a YouTube channel.")
    (job,) = await sync_jobs(call.db, [id], body.full)
    return QueuedForProfile(await call.box.dispatch(job))


@routes.get("/api/youtube", scope="read")
async def get_youtube_status(call: Call) -> Coverage:
    """How many channels get pushes, and whether polling keeps up with the rest."""
    return await coverage(call.db, call.settings)


@routes.get("/api/subscriptions", scope="read")
async def list_subscriptions(call: Call, query: SubscriptionQuery) -> Page[Subscription]:
    """WebSub subscriptions, with their leases and problems."""
    public_url = call.settings.http.public_url
    after = query.after(int) or 0
    rows = await call.db.fetch(
        sql.subscriptions, public_url, query.troubled, after, query.limit + 1
    )
    return page(from_rows(rows, Subscription), query, lambda subscription: subscription.profile_id)
