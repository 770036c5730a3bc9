"""Which profiles still need an answer, and storing the answers."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from postbox.database import Database, Queries, to_json
from postbox.handlers.ai.store import tags
from postbox.handlers.ai.tasks import Detection, Finding, Task
from postbox.handlers.discovery.store.keywords import index_keywords, read_texts

sql = Queries(__file__)


class Provenance(msgspec.Struct):
    task: str
    model: str | None
    model_version: str | None
    error: str | None
    answered_at: datetime


class Insights(msgspec.Struct):
    language: str | None
    country: str | None
    category: str | None
    keywords: list[str] | None
    tags: list[str]
    summary: str | None
    confidence: float | None
    quality: int | None
    translations: dict[str, str] | None
    answers: list[Provenance]


async def of_profile(db: Database, profile_id: int) -> Insights | None:
    found = await db.fetchval(sql.of_profile, profile_id)
    return msgspec.json.decode(found, type=Insights) if found else None


async def due(db: Database, task: Task, limit: int, rest: timedelta) -> list[int]:
    """Active profiles with new text, largest first.

    Text that got no answer is due again after `rest`.
    """
    rows = await db.fetch(sql.due, task.name, task.variant, limit, rest)
    return [row["profile_id"] for row in rows]


async def unanswered(db: Database, task: Task, profile_ids: Sequence[int]) -> dict[int, str]:
    """The JSON to send for each of these profiles whose text has no answer yet."""
    rows = await db.fetch(sql.unanswered, task.name, task.variant, profile_ids)
    return {row["profile_id"]: row["input"] for row in rows}


async def store(
    db: Database,
    task: Task,
    findings: Sequence[Finding],
    texts: Mapping[int, str],
    model: str,
    version: str | None,
) -> None:
    ids = [finding.id for finding in findings]
    await db.execute(sql.lock_profiles, ids)
    await db.execute(getattr(sql, f"store_{task.name}"), to_json(findings))
    await db.execute(
        sql.record, task.name, ids, [task.text_hash(texts[id]) for id in ids], model, version, None
    )
    keywords = {
        finding.id: finding.keywords for finding in findings if isinstance(finding, Detection)
    }
    if keywords:
        await tags.tag_profiles(db, keywords)
        await index_keywords(db, await read_texts(db, ids))


async def record_failure(db: Database, task: Task, profile_id: int, error: str) -> None:
    for text in (await unanswered(db, task, [profile_id])).values():
        await db.execute(
            sql.record, task.name, [profile_id], [task.text_hash(text)], None, None, error
        )
