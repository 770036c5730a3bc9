"""The index from keywords and names to profiles.

Every lookup reads a bounded sample, however common the word.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from postbox.database import Database, Queries
from postbox.handlers import platforms
from postbox.handlers.discovery.words import extract_keywords, name_key
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

EVERYONE = "*"  # every indexed profile has this entry, which so counts them all
NAME_PREFIX = "="
COUNTING_SAMPLE = 32  # counts above this are estimates, good to about a fifth
CANDIDATE_SAMPLE = 100
COMMON_SHARE = 0.1  # a keyword that this share of all profiles has tells nothing
SMALLEST_POPULATION = 1000  # with fewer profiles, any shared keyword would look common


@dataclass(slots=True, frozen=True)
class ProfileText:
    id: int
    platform: PlatformName
    handle: str | None
    title: str | None
    description: str | None
    topics: str | None

    def keywords(self) -> list[str]:
        return extract_keywords(self.topics, self.description, self.title)

    def names(self) -> set[str]:
        return {NAME_PREFIX + key for key in (name_key(self.handle), name_key(self.title)) if key}


async def read_texts(db: Database, profile_ids: Sequence[int]) -> list[ProfileText]:
    return [ProfileText(*row) for row in await db.fetch(sql.texts, profile_ids)]


async def index_keywords(db: Database, texts: Sequence[ProfileText]) -> None:
    entries = [
        (text.id, keyword, text.platform)
        for text in texts
        for keyword in (EVERYONE, *text.names(), *text.keywords())
    ]
    if entries:
        await db.execute(sql.replace, *zip(*sorted(entries), strict=True))


async def top_keywords(db: Database, profile_id: int, count: int) -> list[str]:
    """The words that say most about a profile, as search terms."""
    return [
        keyword
        for text in await read_texts(db, [profile_id])
        for keyword in text.keywords()[:count]
    ]


async def keyword_rarities(db: Database, profile_id: int) -> dict[str, float]:
    """Weigh a profile's keywords from 1, when only two profiles have one, down to 0.

    Common ones are left out.
    """
    rows = await db.fetch(sql.counts, profile_id, COUNTING_SAMPLE, platforms.NAMES)
    counts: dict[str, float] = dict(map(tuple, rows))
    common = max(counts.pop(EVERYONE, 0), SMALLEST_POPULATION) * COMMON_SHARE
    return {
        keyword: math.log(common / max(count, 2)) / math.log(common / 2)
        for keyword, count in counts.items()
        if count < common and not keyword.startswith(NAME_PREFIX)
    }


async def similar_profiles(
    db: Database,
    platform: PlatformName,
    rarities: Mapping[str, float],
    names: Collection[str],
    limit: int,
) -> list[int]:
    """Return the profiles most likely to share a name or rare keywords, best first."""
    weights = {**rarities, **dict.fromkeys(names, 2.0)}
    rows = await db.fetch(
        sql.similar, list(weights), list(weights.values()), platform, CANDIDATE_SAMPLE, limit
    )
    return [row["profile_id"] for row in rows]
