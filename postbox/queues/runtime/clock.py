"""Moves postbox.now(), the clock of jobs, limits and schedules."""

from __future__ import annotations

import logging

from postbox.database import Database, DatabaseSetupError, Queries

sql = Queries(__file__)
log = logging.getLogger("postbox")
TOLERANCE = 0.5  # seconds: the two clocks are not read at the same instant


async def seconds_ahead(db: Database) -> float:
    offset: float = await db.fetchval(sql.offset)
    return offset if offset > TOLERANCE else 0


async def travel(db: Database, seconds: float) -> None:
    """Refuses a database that somebody may depend on."""
    ((name, is_for_tests, is_new),) = await db.fetch(sql.database)
    if not is_for_tests and not is_new:
        raise DatabaseSetupError(
            f"Travelling would move the clock of database {name} for every host. Use the `postbox` "
            "fixture, or a database with the word test in its name, such as app_test."
        )
    await db.execute(sql.move.format(seconds=await db.fetchval(sql.offset) + seconds))
    await warn_if_moved(db)


async def warn_if_moved(db: Database) -> None:
    if ahead := await seconds_ahead(db):
        ((name, is_for_tests, _),) = await db.fetch(sql.database)
        if not is_for_tests:
            log.warning(
                "The clock of database %s is %.0f s ahead, since a test has travelled. "
                "box.reset_clock() puts it back.",
                name,
                ahead,
            )


async def reset(db: Database) -> None:
    await db.execute(sql.reset)
