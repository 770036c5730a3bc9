"""Changing a job that is not running."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import asyncpg
import msgspec

from postbox.database import Queries
from postbox.masking import MASK
from postbox.queues.arguments import encode_lines
from postbox.queues.errors import DispatchError, UnknownId
from postbox.queues.job import Job
from postbox.queues.link import despite_contention
from postbox.queues.plans import Plan

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

sql = Queries(__file__)


class EditRefused(Exception):
    """The job's state or its unique key stands in the way."""


class _Arguments(NamedTuple):
    """With all that follows from them. None changes nothing."""

    line: str | None = None
    unique_ignores: list[str] | None = None
    limit_ignores: list[str] | None = None
    tags: list[str] | None = None


async def edit_queued(
    box: Postbox,
    job_id: int,
    *,
    args: Mapping[str, Any] | None = None,
    queue: str | None = None,
    priority: int | None = None,
    at: datetime | None = None,
) -> None:
    """Change what is given of a job that waits to run. An argument that still shows the mask keeps its value."""
    checked, stored = Plan(at=at, queue=queue, priority=priority), await _stored(box, job_id)
    if at and stored["state"] == "waiting":
        raise EditRefused(
            f"Job {job_id} cannot be given a time: it waits for the jobs ahead of it in its flow."
        )
    arguments = _Arguments() if args is None else _replaced(box, stored, args)
    await box.db.execute(
        sql.free_expired_key, stored["name"], arguments.line, arguments.unique_ignores
    )
    try:
        changed = await box.db.fetchval(
            sql.edit_queued, job_id, *arguments, checked.queue, checked.priority, at
        )
    except asyncpg.UniqueViolationError:
        raise EditRefused(
            "Another job is queued with the unique key that these arguments make."
        ) from None
    if not changed:
        raise EditRefused(
            f"Job {job_id} cannot be edited: its state is {(await _stored(box, job_id))['state']}."
        )


async def retry_edited(box: Postbox, job_id: int, args: Mapping[str, Any]) -> list[asyncpg.Record]:
    """Gives the rows of postbox.retry. If that leaves the job stopped, it keeps the arguments that it had."""
    arguments = _replaced(box, await _stored(box, job_id), args)

    async def edit_and_retry() -> list[asyncpg.Record]:
        async with box.db.acquire() as db, db.transaction():
            await db.execute(sql.before_edit)
            if not await db.fetchval(sql.edit_stopped, job_id, *arguments):
                raise UnknownId(f"There is no failed or cancelled job {job_id}.")
            rows = await db.fetch(sql.retry, job_id)
            if not rows or rows[0]["holder"]:
                await db.execute(sql.undo_edit)
            return rows

    return await despite_contention(edit_and_retry)


async def _stored(box: Postbox, job_id: int) -> asyncpg.Record:
    if stored := await box.db.fetchrow(sql.stored, job_id):
        return stored
    raise UnknownId(f"There is no job {job_id}.")


def _replaced(box: Postbox, stored: asyncpg.Record, args: Mapping[str, Any]) -> _Arguments:
    before = msgspec.json.decode(stored["args"])
    job = box.registry.build(
        stored["name"], {k: before.get(k) if v == MASK else v for k, v in args.items()}
    )
    try:
        outdated = _own_tags(box.registry.build(stored["name"], before))
    except DispatchError:  # which may be why they are being replaced
        outdated = []
    tags = [*_own_tags(job), *(tag for tag in stored["tags"] or () if tag not in outdated)]
    kind = job.__kind__
    ignored = kind.keys.get("unique_ignores"), kind.keys.get("limit_ignores")
    return _Arguments(encode_lines(kind, [job]), *ignored, list(dict.fromkeys(tags)) or None)


def _own_tags(job: Job) -> list[str]:
    return list(Plan().route(job, nested=False).get("tags", ()))
