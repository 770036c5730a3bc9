"""The channels whose full sync was asked for and has not ended.

A channel has one sync job at a time, so a trigger keeps the request for whichever job runs next.
"""

from postbox.database import Database, Queries

sql = Queries(__file__)


async def wanted(db: Database) -> set[int]:
    return {row["profile_id"] for row in await db.fetch(sql.wanted)}


async def finish(db: Database, profile_id: int) -> None:
    await db.execute(sql.finish, profile_id)
