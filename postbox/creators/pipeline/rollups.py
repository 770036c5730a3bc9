"""Totals and changes per watcher and day, and their sums for a workspace or an owner."""

from collections.abc import AsyncIterator, Sequence
from datetime import date, datetime

import msgspec

from postbox.database import Database, Queries, to_json

sql = Queries(__file__)

SNAPSHOT_DAYS = 30


class Rollup(msgspec.Struct):
    day: date
    profiles: int
    followers: int | None
    followers_change: int
    views: int | None
    views_change: int
    posts: int | None
    posts_change: int


class OwnerSnapshot(msgspec.Struct):
    built_at: datetime | None
    days: list[Rollup]


async def watcher_ranges(db: Database) -> list[tuple[int, int]]:
    return [(row["first_id"], row["last_id"]) for row in await db.fetch(sql.watcher_ranges)]


async def watcher_chunks(
    db: Database, first_id: int, last_id: int, size: int
) -> AsyncIterator[list[int]]:
    while chunk := await db.fetchval(sql.watchers_between, first_id, last_id, size):
        yield chunk
        first_id = chunk[-1] + 1


async def watchers_of_owner(db: Database, owner_id: int) -> list[int]:
    return list(await db.fetchval(sql.watchers_of_owner, owner_id))


async def store(db: Database, day: date, watcher_ids: Sequence[int]) -> None:
    await db.execute(sql.store, day, watcher_ids)
    await db.execute(sql.clear_emptied, day, watcher_ids)


async def totals(
    db: Database,
    *,
    owner_id: int | None = None,
    workspace_id: int | None = None,
    watcher_id: int | None = None,
    before: date | None = None,
    limit: int,
) -> list[Rollup]:
    """Newest first."""
    return [
        Rollup(**row)
        for row in await db.fetch(sql.totals, owner_id, workspace_id, watcher_id, before, limit)
    ]


async def store_snapshot(db: Database, owner_id: int) -> None:
    days = await totals(db, owner_id=owner_id, limit=SNAPSHOT_DAYS)
    await db.execute(sql.store_snapshot, owner_id, to_json(days))


async def claim_stale_snapshot(db: Database, owner_id: int) -> bool:
    """True for one caller only, who is then to have the snapshot rebuilt."""
    return bool(await db.fetchval(sql.claim_stale_snapshot, owner_id))


async def snapshot(db: Database, owner_id: int) -> OwnerSnapshot | None:
    row = await db.fetchrow(sql.snapshot, owner_id)
    return (
        OwnerSnapshot(row["built_at"], msgspec.json.decode(row["days"], type=list[Rollup]))
        if row
        else None
    )
