"""Import runs and their items, as the API and the command line show them."""

from datetime import datetime
from typing import Literal

import msgspec

from postbox.database import Database, Queries
from postbox.handlers import platforms
from postbox.handlers.owners.store.owners import NoSuchRecord
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

ItemState = Literal["pending", "done", "failed", "skipped"]


class ImportRun(msgspec.Struct):
    id: int
    state: Literal["queued", "running", "finished"]
    total: int
    done: int
    failed: int
    skipped: int  # headings and repeats, which are not part of the total
    source: str
    workspace_id: int
    watcher_id: int | None
    created_at: datetime
    finished_at: datetime | None


class ImportItem(msgspec.Struct):
    id: int
    row: int
    text: str
    platform: PlatformName | None
    kind: str | None
    value: str | None
    state: ItemState
    reason: str | None
    profile_id: int | None


async def list_runs(
    db: Database, before: int | None = None, limit: int | None = None
) -> list[ImportRun]:
    """Newest first."""
    rows = await db.fetch(sql.runs, before and max(before, 1) - 1, limit)
    return [ImportRun(**row) for row in rows]


async def get_run(db: Database, run_id: int) -> ImportRun:
    row = await db.fetchrow(sql.runs, run_id, 1)
    if row is None or row["id"] != run_id:
        raise NoSuchRecord("import", run_id)
    return ImportRun(**row)


async def list_items(
    db: Database,
    run_id: int,
    state: ItemState | None = None,
    after: int | None = None,
    limit: int | None = None,
) -> list[ImportItem]:
    await get_run(db, run_id)
    rows = await db.fetch(sql.items, run_id, state, after or 0, limit)
    return [ImportItem(**row) for row in rows]


async def wait_reason(db: Database, run_id: int) -> str:
    """Why one of a run's pending items has not ended."""
    items = await list_items(db, run_id, "pending", limit=1)
    reason = None
    if items and items[0].platform:
        reason = await platforms.get(items[0].platform).import_wait_reason(db, items[0].id)
    return reason or "their jobs are in line"
