"""Profiles and videos as the API and the command line show them, and their history as CSV."""

import csv
import io
from datetime import datetime
from typing import Literal

import msgspec

from postbox.database import Database, Queries, clean_text
from postbox.handlers import platforms
from postbox.handlers.owners.store.owners import NoSuchRecord
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

History = Literal["profile", "videos"]
FORMULA_STARTS = tuple("=+-@＝＋－＠")
COLUMNS = {
    "profile": "day platform external_id handle title followers following posts views",
    "videos": "day external_id title published_at views likes comments",
}


class Profile(msgspec.Struct):
    id: int
    platform: PlatformName
    external_id: str
    handle: str | None
    title: str | None
    description: str | None
    followers: int | None
    post_count: int | None
    total_views: int | None
    language: str | None
    category: str | None
    active: bool
    deactivation_reason: str | None
    tracked: bool
    priority: bool
    refreshed_at: datetime | None


class Video(msgspec.Struct):
    id: int
    external_id: str
    title: str | None
    published_at: datetime | None
    duration_seconds: int | None
    views: int | None
    likes: int | None
    comments: int | None
    available: bool


async def list_profiles(
    db: Database,
    *,
    platform: PlatformName | None = None,
    handle: str | None = None,
    tracked: bool | None = None,
    after: int | None = None,
    limit: int | None = None,
) -> list[Profile]:
    ids = None
    if handle is not None:
        handle = clean_text(handle).removeprefix("@").lower()
        ids = await db.fetchval(sql.with_handle, handle, platforms.NAMES)
    rows = await db.fetch(sql.profiles, platform, ids, tracked, after or 0, limit)
    return [Profile(**row) for row in rows]


async def get_profile(db: Database, profile_id: int) -> Profile:
    for profile in await list_profiles(db, after=profile_id - 1, limit=1):
        if profile.id == profile_id:
            return profile
    raise NoSuchRecord("profile", profile_id)


async def list_videos(
    db: Database, profile_id: int, before: tuple[datetime | None, int] | None, limit: int
) -> list[Video]:
    """Newest first. `before` is the publishing time and id of the last video of the page before."""
    await get_profile(db, profile_id)
    rows = await db.fetch(sql.videos, profile_id, *(before or (None, None)), limit)
    return [Video(**row) for row in rows]


async def history_csv(db: Database, profile_id: int, of: History) -> str:
    """One row a day, or a day and video. It starts with the mark by which Excel knows UTF-8."""
    await get_profile(db, profile_id)
    rows = await db.fetch(sql.profile_history if of == "profile" else sql.video_history, profile_id)
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet set to another separator cannot start a cell
    # inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS[of].split())
    writer.writerows(map(_inert, row) for row in rows)
    return "\ufeff" + text.getvalue()


def _inert(value: object) -> object:
    if isinstance(value, str) and (
        value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r", "\n"))
    ):
        return f"'{value}"
    return value
