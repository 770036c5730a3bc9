"""Profiles of all platforms: storing what was seen, and deactivating what is gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from postbox.database import Database, Queries, to_json
from postbox.handlers import platforms
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

NOT_FOUND = "not_found"
NOT_FOUND_DAYS = 3


@dataclass(slots=True, kw_only=True)
class ProfileSnapshot:
    """A profile as its platform showed it. What was hidden or not shown is None."""

    platform: PlatformName
    external_id: str
    handle: str | None = None
    title: str | None = None
    description: str | None = None
    avatar_url: str | None = None
    declared_country: str | None = None
    declared_keywords: str | None = None
    is_private: bool | None = None
    followers: int | None = None
    following: int | None = None
    post_count: int | None = None
    total_views: int | None = None
    observed_at: datetime | None = None

    def __post_init__(self) -> None:
        self.handle = self.handle.removeprefix("@").lower() if self.handle else None


class Identity(NamedTuple):
    platform: PlatformName
    handle: str | None


async def store_profiles(db: Database, snapshots: Sequence[ProfileSnapshot]) -> dict[str, int]:
    """Store details and the day's metrics, and return profile ids by external id.

    An older snapshot never overwrites a newer one. Being seen revives a profile that was
    deactivated as not found, and takes its handle away from any profile that held it earlier.
    """
    omitting = [each.name for each in platforms.every() if each.may_omit_followers]
    rows = await db.fetch(sql.store, to_json(snapshots), omitting)
    if any(row["id"] is None for row in rows):
        # Another connection made the profile, from a newer snapshot, after this statement began.
        rows = await db.fetch(sql.store, to_json(snapshots), omitting)
    return {row["external_id"]: row["id"] for row in rows}


async def store_profile(db: Database, snapshot: ProfileSnapshot) -> int:
    return (await store_profiles(db, [snapshot]))[snapshot.external_id]


async def ensure_profiles(
    db: Database, platform: PlatformName, external_ids: Sequence[str]
) -> dict[str, int]:
    """Make an empty profile for each new id, and return all profile ids by external id."""
    await db.execute(sql.ensure, platform, external_ids)
    rows = await db.fetch(sql.by_external_id, platform, external_ids)
    return {row["external_id"]: row["id"] for row in rows}


async def find_by_handle(db: Database, platform: PlatformName, handle: str) -> int | None:
    profile_id: int | None = await db.fetchval(
        sql.by_handle, platform, handle.removeprefix("@").lower()
    )
    return profile_id


async def record_not_found(db: Database, profile_ids: Sequence[int]) -> list[int]:
    """Count today as a day of "not found", and return the profiles that this deactivates."""
    rows = await db.fetch(sql.count_not_found, profile_ids, NOT_FOUND_DAYS)
    gone = [row["profile_id"] for row in rows if row["deactivated"]]
    return await deactivate(db, gone, NOT_FOUND) if gone else []


async def deactivate(db: Database, profile_ids: Sequence[int], reason: str) -> list[int]:
    """Deactivate profiles, and return those that were active.

    Only the reason `NOT_FOUND` is ever retried.
    """
    return [row["id"] for row in await db.fetch(sql.deactivate, profile_ids, reason)]


async def take_due_retries(db: Database, limit: int) -> list[int]:
    """Return inactive profiles that are due another try, and double the wait for the one after."""
    return [row["id"] for row in await db.fetch(sql.take_due_retries, limit)]


async def identity_of(db: Database, profile_id: int) -> Identity | None:
    row = await db.fetchrow(sql.identity, profile_id)
    return Identity(*row) if row else None


async def group_by_platform(
    db: Database, profile_ids: Sequence[int]
) -> dict[PlatformName, list[int]]:
    return {row["platform"]: row["ids"] for row in await db.fetch(sql.by_platform, profile_ids)}
