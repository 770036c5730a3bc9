"""Totals and changes per day, for each watcher, workspace and owner.

A day's closing counts are estimates until the next day's observations are in. So whoever stores a
day also stores the day before it again, and the totals of the two always agree.
"""

from collections.abc import AsyncIterator, Sequence
from datetime import date, timedelta
from typing import Literal

import msgspec

from postbox.database import Database, Queries

sql = Queries(__file__)

Scope = Literal["watcher", "workspace", "owner"]


class Rollup(msgspec.Struct):
    """Each total is that of the day before, plus its change and its adjustment."""

    day: date
    profiles: int
    followers: int | None
    followers_change: int
    views: int | None
    views_change: int
    posts: int | None
    posts_change: int
    profiles_added: int = 0
    profiles_removed: int = 0
    followers_adjustment: int = 0
    views_adjustment: int = 0
    posts_adjustment: int = 0


def days_up_to(day: date, count: int) -> list[date]:
    return [day - timedelta(days=age) for age in reversed(range(count))]


async def store_counts(db: Database, day: date, first_id: int, last_id: int) -> None:
    """Store the closing counts that `store` needs for `day`, for a range of profiles."""
    days = days_up_to(day, 3)
    profile_ids = await db.fetchval(sql.watched_between, first_id, last_id, days[0])
    await db.execute(sql.store_counts, days, profile_ids)


async def store(db: Database, day: date, scope: Scope, ids: Sequence[int]) -> None:
    """Add up the stored closing counts, for `day` and the day before."""
    await db.execute(sql.store.format(scope=scope), days_up_to(day, 2), ids)


async def store_for_owner(db: Database, owner_id: int, last_day: date, count: int) -> None:
    """Work out one owner's last `count` days from the observations, apart from the pipeline."""
    days = days_up_to(last_day, count + 1)
    profile_ids = await db.fetchval(sql.watched_by_owner, owner_id, days[0])
    await db.execute(sql.store_counts, days, profile_ids)
    await db.execute(sql.store.format(scope="owner"), days[1:], [owner_id])


async def watcher_ranges(db: Database) -> list[tuple[int, int]]:
    return [(row["first_id"], row["last_id"]) for row in await db.fetch(sql.watcher_ranges)]


async def chunks(
    db: Database, scope: Scope, size: int, first_id: int = 0, last_id: int = 2**63 - 1
) -> AsyncIterator[list[int]]:
    """The ids of the watchers, workspaces or owners in a range, `size` at a time."""
    while chunk := await db.fetchval(sql.ids_between.format(scope=scope), first_id, last_id, size):
        yield chunk
        first_id = chunk[-1] + 1


async def totals(
    db: Database, scope: Scope, record_id: int, *, before: date | None = None, limit: int
) -> list[Rollup]:
    """Newest first."""
    rows = await db.fetch(sql.totals.format(scope=scope), record_id, before, limit)
    return [Rollup(**row) for row in rows]
