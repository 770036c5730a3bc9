"""Which Instagram profiles are due a scrape, who holds a handle, and how much of today's work is done."""

from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from postbox.database import Database, Queries

sql = Queries(__file__)


class DueScrape(NamedTuple):
    handle: str
    rank: Literal["priority", "tracked", "discovered"]


class Holder(NamedTuple):
    id: int
    external_id: str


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
    """Profiles with no scrape today and none open, most urgent first, to bring the open jobs up to `backlog`."""
    return [DueScrape(*row) for row in await db.fetch(sql.due, job_name, backlog)]


async def coverage(db: Database) -> Coverage:
    [row] = await db.fetch(sql.coverage)
    return Coverage(**row)


async def holder_of(db: Database, handle: str) -> Holder | None:
    row = await db.fetchrow(sql.holder, handle)
    return Holder(*row) if row else None


async def is_awaited(db: Database, handle: str) -> bool:
    """Whether an import or a contact link waits for this handle's profile."""
    return bool(await db.fetchval(sql.is_awaited, handle))


async def release_handle(db: Database, profile_id: int) -> None:
    """Someone else has the profile's handle now. It keeps its history, and gets a handle when it is seen again."""
    await db.execute(sql.release_handle, profile_id)


async def record_failed_scrape(db: Database, handle: str) -> None:
    await db.execute(sql.record_failed, handle)
