"""Stores cards in the database under their hash, so that every host can serve them."""

from hashlib import sha256

import msgspec

from postbox.database import Database, Queries
from postbox.handlers.previews.render import Card

sql = Queries(__file__)

REFRESH_DAYS = 7
KEEP_REPLACED_DAYS = 30


async def read_card(db: Database, profile_id: int) -> Card | None:
    row = await db.fetchrow(sql.card, profile_id)
    return Card(**row) if row else None


async def is_current(db: Database, profile_id: int, card: Card) -> bool:
    """Whether the stored image shows this card. If so, it counts as refreshed."""
    return bool(await db.fetchval(sql.confirm, profile_id, _hash(msgspec.json.encode(card))))


async def store(db: Database, profile_id: int, card: Card, png: bytes) -> None:
    await db.execute(sql.store, profile_id, _hash(msgspec.json.encode(card)), _hash(png), png)


async def due(db: Database, limit: int) -> list[int]:
    """Profiles that went missing or came back, then tracked ones with no card, or the oldest."""
    return [row["id"] for row in await db.fetch(sql.due, limit, REFRESH_DAYS)]


async def prune(db: Database) -> None:
    """Mark the images that no profile shows, and delete those marked long enough ago."""
    await db.execute(sql.prune, KEEP_REPLACED_DAYS)


async def image(db: Database, image_hash: str) -> bytes | None:
    png: bytes | None = await db.fetchval(sql.image, image_hash)
    return png


async def current_path(db: Database, profile_id: int) -> str | None:
    image_hash = await db.fetchval(sql.current_hash, profile_id)
    return f"/og/{image_hash}.png" if image_hash else None


def _hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]
