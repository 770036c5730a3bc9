"""The collectors: when each may have its next job, and how it has done so far."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from postbox.database import Database, Queries

sql = Queries(__file__)

RECENT_OUTCOMES = 20

Answer = Literal["read", "read_without_posts", "not_found"]
FailureCode = Literal["throttled", "login_required", "unreadable", "error"]


class Collector(Struct):
    """`id` is that of its token. `recent` has its last outcomes, newest first.

    `signed_out_pages` counts those that it has read since it was last signed in, if it ever was.
    """

    id: int
    name: str
    revoked: bool
    last_seen_at: datetime | None
    successes: int
    failures: int
    last_error: str | None
    rest_until: datetime | None
    rest_reason: str | None
    recent: list[Literal[Answer, FailureCode]]
    signed_out_pages: int


class Turn(NamedTuple):
    seconds_away: float
    rest_reason: str | None
    revoked: bool


class Refusal(NamedTuple):
    cause: Literal["collector", "handle", "unknown"]
    earlier_refusals: int  # of this handle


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
    """Use the collector's turn on these handles, and describe each.

    Empty if it has no turn after all.
    """
    rows = await db.fetch(sql.take_turn, token_id, pace * len(handles), handles)
    return [Wanted(*row) for row in rows]


async def record_answer(
    db: Database,
    token_id: int,
    handle: str,
    answer: Answer,
    error: str | None = None,
    *,
    signed_in: bool | None = None,
) -> None:
    """Note that Instagram gave the profile, or said that there is none."""
    await db.execute(sql.record_answer, token_id, handle, answer, error, RECENT_OUTCOMES, signed_in)


async def record_failure(db: Database, token_id: int, code: FailureCode, error: str) -> None:
    await db.execute(sql.record_failure, token_id, code, error, RECENT_OUTCOMES)


async def record_refusal(db: Database, token_id: int, handle: str) -> Refusal:
    """Note that Instagram refused a collector a handle, and say which of them is the likely cause.

    It is the collector if this is the handle's first refusal, or the collector's last was for
    another handle and it has had no answer since. It is the handle if the collector has been
    answered since the handle's last refusal. So one handle can rest one collector, once.
    """
    [row] = await db.fetch(sql.record_refusal, token_id, handle)
    return Refusal(*row)


async def rest(db: Database, token_id: int, seconds: float, reason: str) -> None:
    await db.execute(sql.rest, token_id, seconds, reason)


async def end_rest(db: Database, token_id: int) -> bool:
    """End a collector's rest, and forget its recent outcomes, which ends the alerts about them."""
    return bool(await db.fetchval(sql.end_rest, token_id))


async def list_collectors(
    db: Database, *, after: int = 0, limit: int | None = None
) -> list[Collector]:
    return [Collector(*row) for row in await db.fetch(sql.list, after, limit)]
