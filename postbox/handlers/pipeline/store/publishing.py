"""The record of runs, and the last phase, which shows a finished day to readers."""

from datetime import date

from postbox.database import Database, Queries
from postbox.handlers.pipeline.settings import PipelineSettings
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)


async def tune(db: Database) -> None:
    """Planner settings for the rest of this transaction."""
    await db.execute(sql.tune)


async def take_turn(db: Database) -> None:
    """Keep other runs from starting or publishing until this transaction ends."""
    await db.execute(sql.take_turn)


async def flow_of_day(db: Database, day: date) -> int | None:
    flow_id: int | None = await db.fetchval(sql.flow_of_day, day)
    return flow_id


async def record_start(db: Database, day: date, flow_id: int) -> None:
    await db.execute(sql.record_start, day, flow_id)


async def days_owed(db: Database, before: date) -> list[date]:
    """The days since the first profile that lack a finished, current run. Newest first."""
    return list(await db.fetchval(sql.days_owed, before))


async def days_since(db: Database, first: date, before: date) -> list[date]:
    """The days from `first`, or from the first observation if that is later. Newest first."""
    return list(await db.fetchval(sql.days_since, first, before))


async def newest_day(db: Database) -> date | None:
    day: date | None = await db.fetchval(sql.newest_day)
    return day


async def finish_day(db: Database, day: date, settings: PipelineSettings) -> None:
    await db.execute(sql.clear_day, day)
    await db.execute(sql.store_trending_videos, day, settings.leaderboard_size)
    await db.execute(sql.store_categories, day)
    await db.execute(sql.record_finish, day)


async def replace_explorer(db: Database, day: date, settings: PipelineSettings) -> None:
    await db.execute(sql.clear_current)
    await db.execute(sql.store_explorer, day, settings.trending_threshold, settings.min_followers)
    await db.execute(sql.store_tag_cache)


async def forget_platform(db: Database, platform: PlatformName, older_than_days: int) -> None:
    """Delete the pipeline's copies of one platform's counts."""
    await db.execute(sql.forget_platform, older_than_days, platform)
