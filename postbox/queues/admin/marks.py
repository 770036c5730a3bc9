"""The tags that operators monitor, and the tags and job names that they have silenced."""

from typing import Literal

import msgspec

from postbox.database import Database, Pool, Queries
from postbox.queues.definition.checks import check_name

sql = Queries(__file__)
MarkKind = Literal["monitored-tag", "silenced-tag", "silenced-name"]
COUNTED = 1_000


class Mark(msgspec.Struct):
    kind: MarkKind
    value: str


class TagCounts(msgspec.Struct):
    """Each count stops at 1,000."""

    tag: str
    unfinished: int
    succeeded: int
    failed: int


async def list_marks(db: Database, kind: MarkKind | None = None) -> list[Mark]:
    return [Mark(**row) for row in await db.fetch(sql.list, kind)]


async def add_mark(db: Database, kind: MarkKind, value: str) -> None:
    await db.execute(sql.add, kind, check_name(value, "A tag or name"))


async def remove_mark(db: Database, kind: MarkKind, value: str) -> None:
    await db.execute(sql.remove, kind, value)


async def count_tagged(pool: Pool, tags: list[str]) -> list[TagCounts]:
    async with pool.acquire() as db, db.transaction():
        await db.execute(sql.pin_tag_indexes)
        return [TagCounts(**row) for row in await db.fetch(sql.count_tagged, tags, COUNTED)]
