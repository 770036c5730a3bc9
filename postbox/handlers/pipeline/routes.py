"""What the nightly pipeline has worked out."""

import datetime as dt
from math import inf
from typing import Annotated, Literal

from msgspec import Meta, Struct

from postbox.database import Queries
from postbox.handlers.pipeline.jobs.snapshots import view_snapshot
from postbox.handlers.pipeline.store import rollups
from postbox.handlers.pipeline.store.snapshots import OwnerSnapshot
from postbox.handlers.platforms import PlatformName
from postbox.http.paging import Page, PageQuery, from_rows, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()
sql = Queries(__file__)

Rank = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class Figures(Struct):
    profile_id: int
    platform: str
    handle: str | None
    title: str | None
    category: str | None
    day: dt.date
    observed_at: Annotated[
        dt.datetime | None, Meta(description="The observation at which the gains end.")
    ]
    tier: int | None
    followers: int | None
    total_views: int | None
    gain_1: int | None
    gain_7: int | None
    gain_30: int | None
    growth_30: float | None
    engagement: float | None
    regularity: float | None
    views_per_follower: float | None
    score: float | None
    trend: float | None
    trending: bool


class Place(Struct):
    day: dt.date
    rank: int
    rank_change: Annotated[
        int | None, Meta(description="Places gained since the day before; null for a newcomer.")
    ]
    value: float
    profile_id: int
    platform: str
    handle: str | None
    title: str | None


class TrendingVideo(Struct):
    day: dt.date
    rank: int
    views_gained: int
    external_id: str
    title: str | None
    published_at: dt.datetime
    profile_id: int


class CategoryFigures(Struct):
    day: dt.date
    category: str
    platform: str
    profiles: int
    followers: int | None
    median_growth_30: float | None
    average_score: float | None


class TagCount(Struct):
    name: str
    profiles: int


class FiguresQuery(PageQuery, kw_only=True):
    platform: PlatformName | None = None
    tier: Annotated[int, Meta(ge=0, le=100)] | None = None
    category: str | None = None


class DayQuery(PageQuery, kw_only=True):
    date: Annotated[dt.date | None, Meta(description="By default the newest finished day.")] = None


class LeaderboardQuery(DayQuery, kw_only=True):
    workspace_id: Annotated[Id | None, Meta(description="By default the global lists.")] = None
    metric: Literal["gain", "growth", "score"] = "gain"
    period: Annotated[Literal[1, 7, 30], Meta(description="In days. Ignored for score.")] = 7
    list: Literal["top", "flop"] = "top"


class RollupQuery(PageQuery, kw_only=True):
    watcher_id: Id | None = None


@routes.get("/api/scores", scope="read")
async def list_scores(call: Call, query: FiguresQuery) -> Page[Figures]:
    """Scored profiles on the newest finished day, best first."""
    return page(
        await _figures(call, sql.scores, query), query, key=lambda one: (one.score, one.profile_id)
    )


@routes.get("/api/trending", scope="read")
async def list_trending_profiles(call: Call, query: FiguresQuery) -> Page[Figures]:
    """Trending profiles on the newest finished day, steepest first."""
    return page(
        await _figures(call, sql.trending, query),
        query,
        key=lambda one: (one.trend, one.profile_id),
    )


@routes.get("/api/profiles/{id}/figures", scope="read", errors=(404,))
async def get_profile_figures(call: Call, id: Id) -> Figures:
    """One profile's growth, score and trend on the newest finished day."""
    for figures in from_rows(await call.db.fetch(sql.of_profile, id), Figures):
        return figures
    raise Problem(404, f"The pipeline has no figures for profile {id}.")


@routes.get("/api/leaderboards", scope="read", errors=(404,))
async def list_leaderboard(call: Call, query: LeaderboardQuery) -> Page[Place]:
    """One top or flop list."""
    if query.workspace_id:
        await _require_workspace(call, query.workspace_id)
    board = (
        query.workspace_id or 0,
        query.metric,
        30 if query.metric == "score" else query.period,
        query.list,
    )
    rows = await call.db.fetch(
        sql.leaderboard, query.date, *board, query.after(Rank) or 0, query.limit + 1
    )
    return page(from_rows(rows, Place), query, key=lambda place: place.rank)


@routes.get("/api/trending/videos", scope="read")
async def list_trending_videos(call: Call, query: DayQuery) -> Page[TrendingVideo]:
    """The week's videos that gained the most views in a day."""
    rows = await call.db.fetch(
        sql.trending_videos, query.date, query.after(Rank) or 0, query.limit + 1
    )
    return page(from_rows(rows, TrendingVideo), query, key=lambda video: video.rank)


@routes.get("/api/categories", scope="read")
async def list_category_figures(call: Call, query: DayQuery) -> Page[CategoryFigures]:
    """Figures per category and platform."""
    rows = await call.db.fetch(
        sql.categories, query.date, *query.after(tuple[str, str]) or ("", ""), query.limit + 1
    )
    return page(
        from_rows(rows, CategoryFigures), query, key=lambda one: (one.category, one.platform)
    )


@routes.get("/api/tags", scope="read")
async def list_tags(call: Call, query: PageQuery) -> Page[TagCount]:
    """Tags, the most used first. Aliases count toward the tag that they were merged into."""
    rows = await call.db.fetch(
        sql.tags, *query.after(tuple[Rank, str]) or (2**31, ""), query.limit + 1
    )
    return page(from_rows(rows, TagCount), query, key=lambda tag: (tag.profiles, tag.name))


@routes.get("/api/workspaces/{id}/rollups", scope="read", errors=(404,))
async def list_rollups(call: Call, id: Id, query: RollupQuery) -> Page[rollups.Rollup]:
    """A workspace's totals and changes per day, newest first."""
    await _require_workspace(call, id)
    if query.watcher_id and not await call.db.fetchval(sql.has_watcher, id, query.watcher_id):
        return Page([], None)
    days = await rollups.totals(
        call.db,
        "watcher" if query.watcher_id else "workspace",
        query.watcher_id or id,
        before=query.after(dt.date),
        limit=query.limit + 1,
    )
    return page(days, query, key=lambda rollup: rollup.day)


@routes.get("/api/owners/{id}/snapshot", scope="read", errors=(404,))
async def get_owner_snapshot(call: Call, id: Id) -> OwnerSnapshot:
    """An owner's last 30 days. Asking for a stale one has it rebuilt."""
    if snapshot := await view_snapshot(call.box, id):
        return snapshot
    raise Problem(404, f"There is no owner {id}.")


async def _figures(call: Call, statement: str, query: FiguresQuery) -> list[Figures]:
    after = query.after(tuple[float, int]) or (inf, 0)
    rows = await call.db.fetch(
        statement, *after, query.platform, query.tier, query.category, query.limit + 1
    )
    return from_rows(rows, Figures)


async def _require_workspace(call: Call, workspace_id: int) -> None:
    if not await call.db.fetchval(sql.workspace_exists, workspace_id):
        raise Problem(404, f"There is no workspace {workspace_id}.")
