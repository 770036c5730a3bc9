"""Figures over time, from the counts that workers add up for each chart."""

from datetime import UTC, datetime, timedelta
from typing import Literal, TypeVar

import msgspec

from postbox.database import Database, Queries
from postbox.queues.admin.rows import records

sql = Queries(__file__)
Span = Literal["15m", "1h", "6h", "24h", "7d"]
Period = tuple[timedelta, datetime, datetime]  # step, start, end
MINUTE = timedelta(minutes=1)
# Each span's step, which is one of postbox.chart_steps(), and how many it has.
STEPS: dict[Span, tuple[timedelta, int]] = {
    "15m": (MINUTE, 15),
    "1h": (MINUTE, 60),
    "6h": (timedelta(minutes=5), 72),
    "24h": (timedelta(minutes=20), 72),
    "7d": (timedelta(hours=2), 84),
}


class Subject(msgspec.Struct, frozen=True):
    """Whose runs to count. By default, all."""

    queue: str | None = None
    name: str | None = None
    host: str | None = None


EVERYTHING = Subject()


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


class HostRuns(Runs):
    host: str  # "remote" for jobs that were leased over HTTP


Group = TypeVar("Group", bound=Runs)


class Series(msgspec.Struct):
    step_seconds: float
    points: list[Point]  # the last one is still filling


class Obstacle(msgspec.Struct):
    queue: str
    name: str
    reason: str
    seconds: float  # since the first of these jobs fell due


async def series(db: Database, span: Span, subject: Subject = EVERYTHING) -> Series:
    period = await _period(db, span)
    step, start, end = period
    counted = {point.at: point for point in await _sums(db, Point, period, subject)}
    times = (start + step * index for index in range((end - start) // step))
    points = [counted.get(at) or Point(0, 0, 0, 0, 0, 0, at) for at in times]
    return Series(step.total_seconds(), points)


async def by_job(db: Database, span: Span, subject: Subject = EVERYTHING) -> list[JobRuns]:
    return await _sums(db, JobRuns, await _period(db, span), subject)


async def by_host(db: Database, span: Span, subject: Subject = EVERYTHING) -> list[HostRuns]:
    return await _sums(db, HostRuns, await _period(db, span), subject)


async def between(db: Database, start: datetime, end: datetime) -> list[JobRuns]:
    """Sum each job's runs between two times of the last day, to the minute."""
    return await _sums(db, JobRuns, (MINUTE, start, end), EVERYTHING)


async def now(db: Database) -> datetime:
    moment: datetime = await db.fetchval(sql.now)
    return moment


async def obstacles(db: Database) -> list[Obstacle]:
    """What keeps due jobs from starting, other than the jobs ahead of them."""
    return records(await db.fetch(sql.obstacles), Obstacle)


async def _period(db: Database, span: Span) -> Period:
    """Whole steps, the last of which holds the present."""
    step, count = STEPS[span]
    moment = await now(db)
    end = moment - (moment - datetime.fromtimestamp(0, UTC)) % step + step
    return step, end - step * count, end


async def _sums(db: Database, group: type[Group], period: Period, subject: Subject) -> list[Group]:
    """Sum runs by the fields that `group` adds to `Runs`, the busiest first."""
    fields = [field for field in group.__struct_fields__ if field not in Runs.__struct_fields__]
    query = sql.sums.format(by=", ".join(fields))
    rows = await db.fetch(query, *period, subject.queue, subject.name, subject.host)
    return records(rows, group)
