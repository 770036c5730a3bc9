"""Figures over time, from the rollups that workers write for each minute."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from postbox.database import Database, Queries
from postbox.queues.admin.rows import records

sql = Queries(__file__)
Span = Literal["15m", "1h", "6h", "24h", "7d"]
STEPS: dict[Span, tuple[timedelta, int]] = {
    "15m": (timedelta(minutes=1), 15),
    "1h": (timedelta(minutes=1), 60),
    "6h": (timedelta(minutes=5), 72),
    "24h": (timedelta(minutes=20), 72),
    "7d": (timedelta(hours=2), 84),
}


class Runs(msgspec.Struct):
    started: int
    succeeded: int
    retried: int  # runs that failed with tries left
    failed: int
    run_seconds: float  # in all
    wait_seconds: float  # in all, from due to started


class Point(Runs):
    at: datetime


class JobRuns(Runs):
    queue: str
    name: str


class Series(msgspec.Struct):
    step_seconds: float
    points: list[Point]  # the last one is still filling


class Obstacle(msgspec.Struct):
    queue: str
    name: str
    reason: str
    seconds: float  # since the first of these jobs fell due


async def series(db: Database, span: Span, *, queue: str | None = None, name: str | None = None) -> Series:
    step = STEPS[span][0]
    points = await db.fetch(sql.series, *await _bounds(db, span), step, queue, name)
    return Series(step.total_seconds(), records(points, Point))


async def by_job(db: Database, span: Span) -> list[JobRuns]:
    return await between(db, *await _bounds(db, span))


async def between(db: Database, start: datetime, end: datetime) -> list[JobRuns]:
    """For each queue and job name, the busiest first."""
    return records(await db.fetch(sql.between, start, end), JobRuns)


async def now(db: Database) -> datetime:
    moment: datetime = await db.fetchval(sql.now)
    return moment


async def obstacles(db: Database) -> list[Obstacle]:
    """What keeps due jobs from starting, other than the jobs ahead of them."""
    return records(await db.fetch(sql.obstacles), Obstacle)


async def _bounds(db: Database, span: Span) -> tuple[datetime, datetime]:
    """Whole steps, the last of which holds the present."""
    step, count = STEPS[span]
    moment = await now(db)
    end = moment - (moment - datetime.fromtimestamp(0, UTC)) % step + step
    return end - step * count, end
