"""Stores the tags that come from detected keywords.

A merged tag stays, as an alias, so a merge can be undone.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from postbox.database import Database, Queries, clean_text
from postbox.handlers.ai.tasks import Merge

sql = Queries(__file__)


def normalize(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", clean_text(name)).lower().lstrip("# ").split())


async def tag_profiles(db: Database, keywords: Mapping[int, Sequence[str]]) -> None:
    """Replace these profiles' tags."""
    pairs = [
        (profile_id, name)
        for profile_id, words in keywords.items()
        for name in map(normalize, words)
        if name
    ]
    names = [name for _, name in pairs]
    await db.execute(sql.add, names)
    await db.execute(sql.untag, list(keywords))
    await db.execute(sql.tag, [profile_id for profile_id, _ in pairs], names)


async def chunks(db: Database, size: int) -> list[list[int]]:
    """The tags in use, in chunks, without the chunks that hold no new tag."""
    return [row["ids"] for row in await db.fetch(sql.chunks, size)]


async def unmerged(db: Database, tag_ids: Sequence[int]) -> dict[int, str]:
    return {row["id"]: row["name"] for row in await db.fetch(sql.unmerged, tag_ids)}


async def merge(
    db: Database, reviewed: Sequence[int], merges: Sequence[Merge], model: str, version: str | None
) -> None:
    """Apply the merges and mark the tags as reviewed, in the caller's transaction."""
    await db.execute(sql.take_turn)
    for one in merges:
        await db.execute(sql.merge, one.id, one.same_as, model, version)
    await db.execute(sql.mark_reviewed, reviewed)


async def unmerge(db: Database, name: str) -> bool:
    return bool(await db.fetchval(sql.unmerge, normalize(name)))


async def aliases(db: Database) -> list[dict[str, Any]]:
    return [dict(row) for row in await db.fetch(sql.aliases)]
