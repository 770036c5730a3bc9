"""Searching profiles, and listing their daily counts."""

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


class ProfileSearch(PageQuery):
    q: Annotated[
        str | None, Meta(description="Text in the title or the handle, or the platform's own id.")
    ] = None
    platform: PlatformName | None = None
    tracked: bool | None = None
    watcher_id: Id | None = None
    id: Annotated[list[Id], Meta(max_length=200)] | None = None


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
