"""Which channels' feeds are due a look, and how far polling keeps up."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from postbox.config import Settings
from postbox.database import Database, Queries

sql = Queries(__file__)


@dataclass(slots=True, frozen=True)
class Poll:
    channel_id: str
    backlog_until: datetime | None  # on a first poll, videos up to this time are no news
    polled_at: datetime | None  # when its videos were last read


class Coverage(msgspec.Struct):
    """How tracked channels' new videos are learnt of."""

    tracked: int
    subscribed: int
    subscription_problems: int
    last_problem: str | None
    polls_wanted_per_hour: float
    polls_overdue: int


async def start_poll(db: Database, profile_id: int) -> Poll | None:
    row = await db.fetchrow(sql.start, profile_id)
    return Poll(*row) if row else None


async def finish_poll(db: Database, profile_id: int) -> None:
    await db.execute(sql.finish, profile_id)


async def due_polls(db: Database, settings: Settings, limit: int) -> list[int]:
    return [row["id"] for row in await db.fetch(sql.due, *_cadence(settings), limit)]


async def coverage(db: Database, settings: Settings) -> Coverage:
    (row,) = await db.fetch(sql.coverage, *_cadence(settings))
    return Coverage(**row)


def _cadence(settings: Settings) -> tuple[str, int, int]:
    return (
        settings.http.public_url,
        settings.youtube.poll_minutes,
        settings.youtube.subscribed_poll_minutes,
    )
