"""Videos and posts, with their daily statistics."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from postbox.database import Database, Queries, to_json

sql = Queries(__file__)


@dataclass(slots=True, kw_only=True)
class VideoSnapshot:
    """A video or post as its platform showed it. Details that are None keep their stored value."""

    profile_id: int
    external_id: str
    code: str | None = None
    title: str | None = None
    published_at: datetime | None = None
    duration_seconds: int | None = None
    upcoming: bool | None = None
    starts_at: datetime | None = None
    views: int | None = None
    likes: int | None = None
    comments: int | None = None


@dataclass(slots=True, frozen=True)
class StoredVideo:
    id: int
    profile_id: int
    external_id: str
    title: str | None
    published_at: datetime | None
    first_seen_at: datetime
    available: bool
    is_new: bool


async def store_videos(db: Database, snapshots: Sequence[VideoSnapshot]) -> list[StoredVideo]:
    """Store details only, for sources that carry no statistics.

    Return the videos that are new, changed or unavailable. Exactly one caller ever sees a video as
    new.
    """
    if not snapshots:
        return []
    return [StoredVideo(*row) for row in await db.fetch(sql.store, to_json(snapshots))]


async def store_statistics(
    db: Database, snapshots: Sequence[VideoSnapshot], at: datetime | None = None
) -> None:
    """Store the counts of known videos for the UTC day of `at`, which is now by default."""
    if snapshots:
        at = await db.fetchval(sql.prepare_month, at)
        await db.execute(sql.store_statistics, to_json(snapshots), at)


async def store_videos_with_statistics(
    db: Database, snapshots: Sequence[VideoSnapshot], at: datetime | None = None
) -> list[StoredVideo]:
    stored = await store_videos(db, snapshots)
    await store_statistics(db, snapshots, at)
    return stored


async def mark_unavailable(db: Database, videos: Sequence[tuple[int, str]]) -> None:
    """Mark videos, given as profile id and external id, as deleted or private.

    Their history stays.
    """
    if videos:
        await db.execute(sql.mark_unavailable, *zip(*videos, strict=True))
