"""Looks up YouTube channels and videos for the jobs that keep them current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from postbox.database import Database, Queries
from postbox.handlers.youtube.settings import YouTubeSettings
from postbox.handlers.youtube.store.planning import Work

sql = Queries(__file__)


@dataclass(slots=True, frozen=True)
class KnownVideo:
    profile_id: int
    external_id: str
    published_at: datetime | None
    first_seen_at: datetime
    counted_at: datetime | None


async def channel_ids(db: Database, profile_ids: Sequence[int]) -> dict[int, str]:
    """YouTube's ids by profile id. Profiles of another platform are left out."""
    return {row["id"]: row["external_id"] for row in await db.fetch(sql.channel_ids, profile_ids)}


async def start_following(db: Database, profile_ids: Sequence[int]) -> None:
    """Note that these channels' videos are news from now on."""
    await db.execute(sql.start_following, profile_ids)


async def import_wait_reason(db: Database, item_id: int) -> str | None:
    """Why the job of an import item waits, or the error of its last try."""
    reason: str | None = await db.fetchval(sql.import_wait_reason, str(item_id))
    return reason


async def without_details(db: Database, profile_ids: Sequence[int]) -> list[int]:
    return [row["id"] for row in await db.fetch(sql.without_details, profile_ids)]


async def pending_channels(db: Database, limit: int) -> list[int]:
    """Discovered channels that have never been looked up."""
    return [row["id"] for row in await db.fetch(sql.pending, limit)]


async def profiles_related_to(db: Database, profile_ids: Sequence[int]) -> list[int]:
    return [row["id"] for row in await db.fetch(sql.related_to, profile_ids)]


async def open_searches(db: Database) -> int:
    count: int = await db.fetchval(sql.open_searches)
    return count


async def known_videos(db: Database, video_ids: Sequence[str]) -> dict[str, KnownVideo]:
    rows = await db.fetch(sql.known_videos, video_ids)
    return {row["external_id"]: KnownVideo(*row) for row in rows}


async def profiles_of_channels(db: Database, ids: Sequence[str]) -> Mapping[str | None, int]:
    return {row["external_id"]: row["id"] for row in await db.fetch(sql.profiles_of_channels, ids)}


async def videos_to_count(
    db: Database, profile_ids: Sequence[int], settings: YouTubeSettings
) -> list[KnownVideo]:
    rows = await db.fetch(sql.videos_to_count, profile_ids, settings.statistics_days)
    return [KnownVideo(*row) for row in rows]


async def uploads_page(db: Database, profile_id: int) -> str | None:
    page: str | None = await db.fetchval(sql.uploads_page, profile_id)
    return page


async def save_uploads_page(db: Database, profile_id: int, page: str | None) -> None:
    await db.execute(sql.save_uploads_page, profile_id, page)


async def refresh_work(db: Database, settings: YouTubeSettings) -> list[Work]:
    return [Work(*row) for row in await db.fetch(sql.refresh_work, settings.priority_runs_per_day)]


async def statistics_work(db: Database, settings: YouTubeSettings) -> list[Work]:
    rows = await db.fetch(
        sql.statistics_work, settings.priority_runs_per_day, settings.statistics_days
    )
    return [Work(*row) for row in rows]


async def closing_work(db: Database, settings: YouTubeSettings) -> list[Work]:
    """A last count of the day for young videos, whose views change too fast to be estimated."""
    return [Work(*row) for row in await db.fetch(sql.closing_work, settings.statistics_days)]


async def delete_statistics(db: Database, older_than_days: int) -> None:
    for statement in (
        sql.delete_metrics,
        sql.delete_video_stats,
        sql.clear_video_counts,
        sql.clear_channel_counts,
    ):
        await db.execute(statement, older_than_days)
