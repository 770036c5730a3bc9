"""The channels whose full sync was asked for and has not ended.

The request is kept here, so that it can go to the sync job that a channel has already.
"""

from collections.abc import Sequence

from postbox.database import Database, Queries

sql = Queries(__file__)


async def request(db: Database, profile_ids: Sequence[int]) -> None:
    await db.execute(sql.request, profile_ids)


async def wanted(db: Database) -> set[int]:
    return {row["profile_id"] for row in await db.fetch(sql.wanted)}


async def finish(db: Database, profile_id: int) -> None:
    await db.execute(sql.finish, profile_id)
