"""The collectors: when each may have its next job, and how it has done so far."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from postbox.database import Database, Queries, clean_text

sql = Queries(__file__)


class Collector(Struct):
    """`id` is that of its token."""

    id: int
    name: str
    revoked: bool
    last_seen_at: datetime | None
    successes: int
    failures: int
    last_error: str | None
    rest_until: datetime | None
    rest_reason: str | None


class Turn(NamedTuple):
    seconds_away: float
    rest_reason: str | None
    revoked: bool


class Wanted(NamedTuple):
    by_an_import: bool
    account_id: str | None


async def check_in(db: Database, token_id: int) -> Turn:
    """Note the contact, and say when this collector may have a job."""
    [row] = await db.fetch(sql.check_in, token_id)
    return Turn(*row)


async def take_turn(
    db: Database, token_id: int, handles: Sequence[str], pace: float
) -> list[Wanted]:
    """Use the collector's turn on these handles, and describe each. Empty if it has no turn after all."""
    return [
        Wanted(*row)
        for row in await db.fetch(sql.take_turn, token_id, pace * len(handles), handles)
    ]


async def record_success(db: Database, token_id: int) -> None:
    await db.execute(sql.record_success, token_id)


async def record_failure(db: Database, token_id: int, error: str) -> None:
    await db.execute(sql.record_failure, token_id, clean_text(error))


async def rest(db: Database, token_id: int, seconds: float, reason: str) -> None:
    await db.execute(sql.rest, token_id, seconds, reason)


async def end_rest(db: Database, token_id: int) -> bool:
    return bool(await db.fetchval(sql.end_rest, token_id))


async def list_collectors(
    db: Database, *, after: int = 0, limit: int | None = None
) -> list[Collector]:
    return [Collector(*row) for row in await db.fetch(sql.list, after, limit)]
