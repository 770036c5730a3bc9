"""Profiles, their videos and history, and bringing them up to date by hand."""

from datetime import datetime
from typing import Annotated

import msgspec
from aiohttp import web

from postbox.handlers import platforms
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.store import listings
from postbox.handlers.profiles.store.listings import History, Profile, Video
from postbox.http.paging import Page, PageQuery, page
from postbox.http.routing import Call, Id, Problem, Routes

routes = Routes()

VideoKey = tuple[Annotated[datetime, msgspec.Meta(tz=True)] | None, int]


class ProfileQuery(PageQuery):
    platform: PlatformName | None = None
    handle: str | None = None
    tracked: bool | None = None


class HistoryQuery(msgspec.Struct):
    of: History = "profile"


class QueuedForProfile(msgspec.Struct):
    job_id: int


@routes.get("/api/profiles", scope="read")
async def list_profiles(call: Call, query: ProfileQuery) -> Page[Profile]:
    """Profiles of all platforms, oldest first."""
    profiles = await listings.list_profiles(
        call.db,
        platform=query.platform,
        handle=query.handle,
        tracked=query.tracked,
        after=query.after(int),
        limit=query.limit + 1,
    )
    return page(profiles, query, lambda profile: profile.id)


@routes.get("/api/profiles/{id}", scope="read", errors=(404,))
async def get_profile(call: Call, id: Id) -> Profile:
    """One profile."""
    return await listings.get_profile(call.db, id)


@routes.get("/api/profiles/{id}/videos", scope="read", errors=(404,))
async def list_videos(call: Call, id: Id, query: PageQuery) -> Page[Video]:
    """A profile's videos or posts, newest first."""
    videos = await listings.list_videos(call.db, id, query.after(VideoKey), query.limit + 1)
    return page(videos, query, lambda video: (video.published_at, video.id))


@routes.get("/api/profiles/{id}/history.csv", scope="read", produces="text/csv", errors=(404,))
async def export_history(call: Call, id: Id, query: HistoryQuery) -> web.Response:
    """The daily figures of a profile, or of its videos."""
    text = await listings.history_csv(call.db, id, query.of)
    headers = {"Content-Disposition": f'attachment; filename="{query.of}-{id}.csv"'}
    return web.Response(text=text, content_type="text/csv", headers=headers)


@routes.post("/api/profiles/{id}/refresh", scope="dispatch", status=202, errors=(404, 409))
async def refresh_profile(call: Call, id: Id) -> QueuedForProfile:
    """Refresh a profile's details and metrics now, where its platform allows that."""
    platform = platforms.get((await get_profile(call, id)).platform)
    job = platform.refresh_job(id)
    if job is None:
        raise Problem(409, f"Profile {id} is on {platform.title}, which has no refresh on request.")
    return QueuedForProfile(await call.box.dispatch(job))
