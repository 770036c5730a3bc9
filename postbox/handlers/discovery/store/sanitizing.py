"""Deactivating small, silent profiles that nobody watches, to save scrapes and quota."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from postbox.database import Database, Queries
from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.profiles.store.profiles import deactivate

sql = Queries(__file__)


class LowValueProfile(Struct):
    id: int
    platform: str
    handle: str | None
    followers: int
    last_post_at: datetime


async def low_value_profiles(db: Database, settings: DiscoverySettings) -> list[LowValueProfile]:
    rows = await db.fetch(sql.low_value, *_thresholds(settings), None)
    return [LowValueProfile(**row) for row in rows]


async def sanitize(
    transaction: Database, settings: DiscoverySettings, profile_ids: Sequence[int]
) -> list[int]:
    """Deactivate those of the profiles that still qualify, and return them."""
    # The lock keeps a profile from gaining a watcher between the check and the change.
    await transaction.execute(sql.lock, profile_ids)
    rows = await transaction.fetch(sql.low_value, *_thresholds(settings), profile_ids)
    reason = (
        f"sanitized: not watched, under {settings.sanitize_followers} followers, "
        f"no post for {settings.sanitize_quiet_days} days"
    )
    return await deactivate(transaction, [row["id"] for row in rows], reason)


def _thresholds(settings: DiscoverySettings) -> tuple[int, int, int]:
    return settings.sanitize_followers, settings.sanitize_quiet_days, settings.sanitize_grace_days
