"""An owner's last days of totals, today included, kept ready for the dashboard."""

from datetime import date, datetime

import msgspec

from postbox.database import Database, Queries, to_json
from postbox.handlers.pipeline.store import rollups

sql = Queries(__file__)

SHOWN_DAYS = 30
UNSETTLED_DAYS = 3  # today, yesterday and, until the nightly run, the day before


class OwnerSnapshot(msgspec.Struct):
    built_at: datetime | None
    days: list[rollups.Rollup]


async def build(db: Database, owner_id: int, today: date) -> None:
    await rollups.store_for_owner(db, owner_id, today, UNSETTLED_DAYS)
    days = await rollups.totals(db, "owner", owner_id, limit=SHOWN_DAYS)
    await db.execute(sql.store, owner_id, to_json(days))


async def claim_stale(db: Database, owner_id: int) -> bool:
    """True for one caller only, who is then to have the snapshot rebuilt."""
    return bool(await db.fetchval(sql.claim_stale, owner_id))


async def read(db: Database, owner_id: int) -> OwnerSnapshot | None:
    row = await db.fetchrow(sql.read, owner_id)
    if not row:
        return None
    days = msgspec.json.decode(row["days"], type=list[rollups.Rollup])
    return OwnerSnapshot(row["built_at"], days)


async def forget_old_changes(db: Database) -> None:
    """Delete link changes that nobody came to view. Those snapshots are stale by now anyway."""
    await db.execute(sql.forget_old_changes)
