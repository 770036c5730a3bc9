"""Runs dispatches on the engine's connections, where many share a commit."""

from __future__ import annotations

from collections.abc import Awaitable
from operator import attrgetter

from postbox.database import Connection, Queries
from postbox.queues.dispatch.statements import Statement, store_together
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool
from postbox.queues.runtime.gatherer import SharedCommits

sql = Queries(__file__)
MOST_SHARED_BYTES = 2**15  # a larger dispatch gains little from sharing, and would delay the rest
LARGE_AT_ONCE = 4


class Store:
    def __init__(self, pool: EnginePool, background: Background) -> None:
        self._shared = SharedCommits(pool, background, _write, key=attrgetter("name"))
        self._large = EngineDatabase(pool, PATIENT, silence=600, waiting=LARGE_AT_ONCE)

    def submit(self, statement: Statement) -> Awaitable[list[int]]:
        """Gives the ids once they have committed."""
        if statement.size > MOST_SHARED_BYTES:
            return self._large.fetchval(statement.query, *statement.params)
        return self._shared.submit(statement, statement.size)


def _write(statements: list[Statement], db: EngineDatabase) -> Awaitable[list[list[int]]]:
    if any(statement.takes_turns for statement in statements):
        return db.run(_store_and_give_turns, statements, atomic=True)
    query = statements[0].query
    are_several = any(statement.query is not query for statement in statements)
    return db.run(store_together, statements, atomic=are_several)


async def _store_and_give_turns(
    connection: Connection, statements: list[Statement]
) -> list[list[int]]:
    """This only saves time: a worker's next survey would give the turns too."""
    ids = await store_together(connection, statements)
    await connection.execute(sql.give_turns)
    return ids
