"""Stored contact links: reviewing them, and following them to the profiles they name."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from postbox.database import Database, Queries, to_json
from postbox.handlers.discovery.link_parsing import ContactLink, LinkKind
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

LinkState = Literal["parsed", "approved", "rejected"]


class StoredLink(Struct):
    id: int
    profile_id: int
    kind: LinkKind
    value: str
    platform: PlatformName | None
    target_kind: str | None
    target: str | None
    state: LinkState
    workspace_id: int | None
    followed_at: datetime | None
    linked_profile_id: int | None
    problem: str | None
    first_seen_at: datetime
    listed: bool
    removed_at: datetime | None


async def store_links(
    db: Database, links: Mapping[int, Sequence[ContactLink]], listed: Collection[ContactLink] | None
) -> set[int]:
    """Make these the links that each profile shows.

    Known ones keep their review, and missing ones are marked removed.

    Return the profiles that lost an undecided link to another profile.
    """
    shown = [
        {
            "profile_id": profile_id,
            "kind": link.kind,
            "value": link.value,
            "listed": link in (listed or ()),
        }
        | dict(zip(("platform", "target_kind", "target"), link.target or (), strict=False))
        for profile_id, found in sorted(links.items())
        for link in found
    ]
    rows = await db.fetch(sql.store, list(links), to_json(shown), listed is not None)
    return {row["profile_id"] for row in rows}


async def get_link(db: Database, link_id: int) -> StoredLink | None:
    row = await db.fetchrow(sql.get, link_id)
    return StoredLink(**row) if row else None


async def list_links(
    db: Database,
    *,
    profile_id: int | None = None,
    state: LinkState | None = None,
    after: int = 0,
    limit: int = 100,
) -> list[StoredLink]:
    return [StoredLink(**row) for row in await db.fetch(sql.list, profile_id, state, after, limit)]


async def review_link(
    db: Database, link_id: int, state: LinkState, workspace_id: int | None = None
) -> StoredLink | None:
    row = await db.fetchrow(sql.review, link_id, state, workspace_id)
    return StoredLink(**row) if row else None


async def links_to_discover(db: Database, platform: PlatformName, limit: int) -> list[int]:
    """Links not followed yet.

    Only those of tracked profiles count, so discovery stops after one step.
    """
    return [row["id"] for row in await db.fetch(sql.to_discover, platform, limit)]


async def known_profile(db: Database, link: StoredLink) -> int | None:
    """The stored profile that a link names, found without asking its platform."""
    profile_id: int | None = await db.fetchval(
        sql.known_profile, link.platform, link.target_kind, link.target
    )
    return link.linked_profile_id or profile_id


async def record_followed(
    db: Database, link_id: int, profile_id: int | None = None, problem: str | None = None
) -> None:
    """With neither a profile nor a problem, the link now waits for a queued lookup."""
    await db.execute(sql.record_followed, link_id, profile_id, problem)
