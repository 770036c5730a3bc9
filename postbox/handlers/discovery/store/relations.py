"""Finding, scoring, storing and listing related profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import msgspec
from asyncpg import Record

from postbox.database import Database, Queries, to_json
from postbox.handlers.discovery.scoring import Pair, Reason, Score, Traits, score_pair
from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.discovery.store.keywords import keyword_rarities, read_texts, similar_profiles
from postbox.handlers.platforms import PlatformName

sql = Queries(__file__)

CANDIDATES = 100  # from keywords and names, and as many from each kind of link
RECORD_SEARCH = sql.record_search  # starts the next week of profile $1


class Relation(msgspec.Struct):
    """A related profile, with the relation's score and reasons."""

    id: int
    platform: PlatformName
    external_id: str
    handle: str | None
    title: str | None
    followers: int | None
    score: float
    reasons: list[Reason]
    scored_at: datetime


@dataclass(slots=True, frozen=True)
class _Candidate:
    id: int
    score: Score
    featured: bool
    keep_anyway: bool  # its stored score must be replaced, or its details are still to come


async def find_related(
    db: Database, settings: DiscoverySettings, profile_id: int, platform: PlatformName
) -> int:
    """Search the stored profiles of `platform`, and return how many relations were found."""
    names = [name for text in await read_texts(db, [profile_id]) for name in text.names()]
    rarities = await keyword_rarities(db, profile_id)
    similar = await similar_profiles(db, platform, rarities, names, CANDIDATES)
    linked = [row["id"] for row in await db.fetch(sql.linked, profile_id, platform, CANDIDATES)]
    stored = {row["related_id"] for row in await db.fetch(sql.stored, profile_id, platform)}
    candidates = await _score(db, settings, profile_id, [*linked, *similar, *stored], rarities)
    candidates.sort(key=lambda candidate: (-candidate.score.points, candidate.id))
    best = candidates[: settings.max_relations]
    rest = candidates[settings.max_relations :]
    also_stored = [candidate for candidate in rest if candidate.id in stored]
    return await _store(db, profile_id, [*best, *also_stored])


async def relate(
    db: Database,
    settings: DiscoverySettings,
    profile_id: int,
    candidate_ids: Sequence[int],
    featured: bool = False,
) -> int:
    """Score given candidates, and return how many are related.

    A featured channel counts as a parsed link.
    """
    rarities = await keyword_rarities(db, profile_id)
    candidates = await _score(db, settings, profile_id, candidate_ids, rarities, featured)
    return await _store(db, profile_id, candidates)


async def rescore(
    db: Database, settings: DiscoverySettings, profile_id: int, platform: PlatformName | None = None
) -> int:
    """Score a profile's stored relations again: all of them, or those on one platform."""
    stored = await db.fetch(sql.stored, profile_id, platform)
    if not stored:
        return 0
    return await relate(db, settings, profile_id, [row["related_id"] for row in stored])


async def list_relations(
    db: Database, profile_id: int, *, after: tuple[float, int] | None = None, limit: int = 100
) -> list[Relation]:
    """Best first; `after` is the score and id at which the last page ended."""
    rows = await db.fetch(sql.list, profile_id, *(after or (101, 0)), limit)
    return [
        Relation(**{**row, "reasons": msgspec.json.decode(row["reasons"], type=list[Reason])})
        for row in rows
    ]


async def take_due_searches(db: Database, platform: PlatformName, limit: int) -> list[int]:
    """Return the tracked profiles due a weekly search, stalest first, and start their next week."""
    return [row["id"] for row in await db.fetch(sql.take_due, platform, limit)]


async def profiles_with_outdated_relations(db: Database) -> list[int]:
    """Profiles that have dropped a link since one of their relations was scored."""
    return [row["profile_id"] for row in await db.fetch(sql.outdated)]


async def profiles_with_relations(db: Database, platform: PlatformName) -> list[int]:
    return [row["id"] for row in await db.fetch(sql.with_relations, platform)]


async def _score(
    db: Database,
    settings: DiscoverySettings,
    profile_id: int,
    candidate_ids: Sequence[int],
    rarities: Mapping[str, float],
    featured: bool = False,
) -> list[_Candidate]:
    rows = {
        row["id"]: row
        for row in await db.fetch(sql.evidence, profile_id, [profile_id, *candidate_ids])
    }
    if profile_id not in rows:
        return []
    own = _traits(rows.pop(profile_id))
    candidates = []
    for row in rows.values():
        is_featured = featured or bool(row["featured"])
        pair = Pair(
            one=own,
            other=_traits(row),
            links=[*row["links"], "featured"] if is_featured else row["links"],
            shared_keywords={
                keyword: rarities[keyword] for keyword in row["keywords"] if keyword in rarities
            },
        )
        candidates.append(
            _Candidate(row["id"], score_pair(pair, settings), is_featured, row["keep_anyway"])
        )
    return candidates


def _traits(row: Record) -> Traits:
    return Traits(**{field.name: row[field.name] for field in fields(Traits)})


async def _store(db: Database, profile_id: int, candidates: Sequence[_Candidate]) -> int:
    rows = [
        {
            "id": found.id,
            "score": found.score.points,
            "reasons": found.score.reasons,
            "featured": found.featured,
        }
        for found in candidates
        if found.score.points or found.keep_anyway
    ]
    if rows:
        await db.execute(sql.store, profile_id, to_json(rows))
    return sum(found.score.points > 0 for found in candidates)
