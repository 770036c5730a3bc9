"""The life of a WebSub subscription: asked for, verified, renewed, denied, ended."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from postbox.database import Database, Queries, clean_text

sql = Queries(__file__)


@dataclass(slots=True, frozen=True, repr=False)
class Subscription:
    profile_id: int
    channel_id: str
    tracked: bool
    token: str
    secret: str


async def record_request(
    db: Database, profile_id: int, mode: str, public_url: str
) -> Subscription | None:
    """Note what is about to be asked of the hub, which may verify before it answers.

    None: no longer needed.

    Token and secret stay the same across renewals, so pushes are good under both the old lease and
    the new.
    """
    if mode == "subscribe":
        row = await db.fetchrow(
            sql.request_start, profile_id, public_url, new_secret(), new_secret()
        )
    else:
        row = await db.fetchrow(sql.request_end, profile_id)
    return Subscription(*row) if row else None


async def record_answer(db: Database, profile_id: int, problem: str | None = None) -> None:
    """Set when to ask again if no verification follows: in an hour at first, at most in a day."""
    await db.execute(sql.record_answer, profile_id, problem)


async def by_tokens(db: Database, tokens: Sequence[str]) -> dict[str, Subscription]:
    return {row["token"]: Subscription(*row) for row in await db.fetch(sql.by_tokens, tokens)}


async def confirm_start(db: Database, profile_id: int, lease_seconds: int) -> bool:
    return bool(await db.fetchval(sql.confirm_start, profile_id, lease_seconds))


async def confirm_end(db: Database, profile_id: int) -> bool:
    return bool(await db.fetchval(sql.confirm_end, profile_id))


async def record_denial(db: Database, profile_id: int, reason: str) -> None:
    """End the subscription and its callback. A new one is asked for a day later."""
    await db.execute(
        sql.deny, profile_id, f"the hub denied it: {clean_text(reason)[:200]}", new_secret()
    )


async def due_to_start(db: Database, public_url: str, limit: int) -> list[int]:
    """Tracked channels whose subscription is missing, half expired, or made under another URL."""
    return [row["id"] for row in await db.fetch(sql.due_to_start, public_url, limit)]


async def due_to_end(db: Database, limit: int) -> list[int]:
    await db.execute(sql.forget_lapsed)
    return [row["id"] for row in await db.fetch(sql.due_to_end, limit)]


def new_secret() -> str:
    return secrets.token_urlsafe(24)
