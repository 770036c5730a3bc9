"""Which profiles are due a scrape, who holds or awaits a handle, and today's coverage."""

from datetime import date, datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from postbox.database import Database, Queries

sql = Queries(__file__)


class DueScrape(NamedTuple):
    handle: str
    rank: Literal["priority", "tracked", "discovered"]


class HandleStatus(NamedTuple):
    """The profile that has a handle, if any, and whether an import or a link waits for it."""

    now: datetime
    holder_id: int | None
    holder_account: str | None
    awaited: bool


class Coverage(Struct):
    """Today's state of the active Instagram profiles. The last five counts add up to `active`."""

    day: date
    active: int
    scraped: int
    not_found: int
    failed: int
    without_handle: int
    due: int


async def due_scrapes(db: Database, job_name: str, backlog: int) -> list[DueScrape]:
    """The most urgent profiles that lack today's scrape, until `backlog` jobs are open."""
    return [DueScrape(*row) for row in await db.fetch(sql.due, job_name, backlog)]


async def coverage(db: Database) -> Coverage:
    [row] = await db.fetch(sql.coverage)
    return Coverage(**row)


async def handle_status(db: Database, handle: str) -> HandleStatus:
    [row] = await db.fetch(sql.handle_status, handle)
    return HandleStatus(*row)


async def is_known(db: Database, account_id: str) -> bool:
    return bool(await db.fetchval(sql.is_known, account_id))


async def items_failed_by(db: Database, job_id: int, handle: str) -> list[int]:
    """The import items that failed with a scrape which is now being retried."""
    return [row["id"] for row in await db.fetch(sql.failed_items, job_id, handle)]


async def release_handle(db: Database, profile_id: int) -> None:
    """Clear the handle of a profile that has lost it to someone else.

    It keeps its history, and gets a handle when it is seen again.
    """
    await db.execute(sql.release_handle, profile_id)


async def record_failed_scrape(db: Database, handle: str) -> None:
    await db.execute(sql.record_failed, handle)


async def items_waiting_for(db: Database, handle: str) -> list[int]:
    """The import items, in any run, that wait for a collector to read this handle."""
    return [row["id"] for row in await db.fetch(sql.waiting_items, handle)]


async def settle_waiting_links(
    db: Database, handle: str, profile_id: int | None, problem: str | None
) -> list[int]:
    """Give a scrape's outcome to the links that wait for it, and return the approved ones."""
    rows = await db.fetch(sql.settle_links, handle, profile_id, problem)
    return [row["id"] for row in rows if row["state"] == "approved"]
