"""Top and flop lists, for everyone and for each workspace."""

from datetime import date

import msgspec

from postbox.database import Database, Queries
from postbox.handlers.pipeline.settings import PipelineSettings

sql = Queries(__file__)


class Newcomer(msgspec.Struct):
    profile_id: int
    metric: str
    period: int
    rank: int


async def store(db: Database, day: date, settings: PipelineSettings, *, is_global: bool) -> None:
    await db.execute(sql.clear, day, is_global)
    await db.execute(sql.store, day, is_global, settings.leaderboard_size, settings.min_followers)


async def mark_members(db: Database, day: date) -> None:
    """Make priority profiles of those on a global list in the seven days up to `day`."""
    await db.execute(sql.mark_members, day)


async def newcomers(db: Database, day: date, within_rank: int) -> list[Newcomer]:
    return [Newcomer(**row) for row in await db.fetch(sql.newcomers, day, within_rank)]
