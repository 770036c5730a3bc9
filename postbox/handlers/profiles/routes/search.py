"""Read-only views of creators' data: search, daily counts and subscriptions."""

import datetime as dt
from typing import Annotated

from msgspec import Meta, Struct

from postbox.database import Queries
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.routes.profiles import get_profile
from postbox.http.paging import Page, PageQuery, from_rows, page
from postbox.http.routing import Call, Id, Routes

routes = Routes()
sql = Queries(__file__)


class FoundProfile(Struct):
    id: int
    platform: PlatformName
    external_id: str
    handle: str | None
    title: str | None
    followers: int | None
    language: str | None
    category: str | None
    active: bool
    tracked: bool
    refreshed_at: dt.datetime | None


class DailyCounts(Struct):
    day: dt.date
    followers: int | None
    post_count: int | None
    total_views: int | None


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


class ProfileSearch(PageQuery):
    q: Annotated[
        str | None, Meta(description="Text in the title or the handle, or the platform's own id.")
    ] = None
    platform: PlatformName | None = None
    tracked: bool | None = None
    watcher_id: Id | None = None
    id: Annotated[list[Id], Meta(max_length=200)] | None = None


class SubscriptionQuery(PageQuery):
    troubled: Annotated[bool, Meta(description="Only those with a problem.")] = False


@routes.get("/api/search/profiles", scope="read")
async def search_profiles(call: Call, query: ProfileSearch) -> Page[FoundProfile]:
    """Profiles, the most followed first."""
    after = query.after(tuple[int, int]) or (2**63 - 1, 0)
    text = query.q and query.q.strip().removeprefix("@")
    conditions = text, query.platform, query.tracked, query.id, query.watcher_id
    rows = await call.db.fetch(sql.search, *conditions, *after, query.limit + 1)
    return page(
        from_rows(rows, FoundProfile),
        query,
        lambda one: (-1 if one.followers is None else one.followers, one.id),
    )


@routes.get("/api/profiles/{id}/metrics", scope="read")
async def list_daily_counts(call: Call, id: Id, query: PageQuery) -> Page[DailyCounts]:
    """A profile's counts for each day, newest first."""
    await get_profile(call, id)
    rows = await call.db.fetch(sql.daily_counts, id, query.after(dt.date), query.limit + 1)
    return page(from_rows(rows, DailyCounts), query, lambda counts: counts.day)


@routes.get("/api/subscriptions", scope="read")
async def list_subscriptions(call: Call, query: SubscriptionQuery) -> Page[Subscription]:
    """WebSub subscriptions, with their leases and problems."""
    public_url, after = call.settings.http.public_url, query.after(int) or 0
    rows = await call.db.fetch(
        sql.subscriptions, public_url, query.troubled, after, query.limit + 1
    )
    return page(from_rows(rows, Subscription), query, lambda subscription: subscription.profile_id)
