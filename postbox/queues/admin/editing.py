"""Changing a job that is not running."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import asyncpg
import msgspec

from postbox.database import Connection, Queries, to_json
from postbox.masking import MASK
from postbox.queues.definition.registry import Registry
from postbox.queues.dispatch.arguments import encode_lines
from postbox.queues.dispatch.plans import Plan
from postbox.queues.errors import DispatchError, UnknownId
from postbox.queues.job import Job
from postbox.queues.runtime.connections import EngineDatabase

sql = Queries(__file__)


class EditRefused(Exception):
    """The job's state or its unique key stands in the way."""


class _Arguments(NamedTuple):
    """New arguments, with the keys and tags that follow from them. None changes nothing."""

    line: str | None = None
    unique_ignores: list[str] | None = None
    limit_ignores: list[str] | None = None
    tags: list[str] | None = None
    route: str | None = None  # as JSON


async def edit_queued(
    db: EngineDatabase,
    registry: Registry,
    job_id: int,
    args: Mapping[str, Any] | None,
    changes: Plan,
) -> None:
    stored = await _stored(db, job_id)
    if changes.at and stored["state"] == "waiting":
        raise EditRefused(f"Job {job_id} cannot be given a time: it {stored['wait_reason']}.")
    arguments = _Arguments() if args is None else _replaced(registry, stored, args)
    await db.execute(sql.free_expired_key, stored["name"], arguments.line, arguments.unique_ignores)
    try:
        changed = await db.fetchval(
            sql.edit_queued, job_id, *arguments, changes.queue, changes.priority, changes.at
        )
    except asyncpg.UniqueViolationError:
        raise EditRefused(
            "Another job is queued with the unique key that these arguments make."
        ) from None
    if not changed:
        state = (await _stored(db, job_id))["state"]
        raise EditRefused(f"Job {job_id} cannot be edited: its state is {state}.")


async def retry_edited(
    db: EngineDatabase, registry: Registry, job_id: int, args: Mapping[str, Any]
) -> list[asyncpg.Record]:
    """Retry with new arguments, and return postbox.retry's rows. A refusal undoes the edit."""
    arguments = _replaced(registry, await _stored(db, job_id), args)

    async def edit_and_retry(connection: Connection) -> list[asyncpg.Record]:
        await connection.execute(sql.before_edit)
        if not await connection.fetchval(sql.edit_stopped, job_id, *arguments):
            raise UnknownId(f"There is no failed or cancelled job {job_id}.")
        rows = await connection.fetch(sql.retry, job_id)
        if not rows or rows[0]["holder"]:
            await connection.execute(sql.undo_edit)
        return rows

    return await db.run(edit_and_retry, atomic=True)


async def _stored(db: EngineDatabase, job_id: int) -> asyncpg.Record:
    if stored := await db.fetchrow(sql.stored, job_id):
        return stored
    raise UnknownId(f"There is no job {job_id}.")


def _replaced(registry: Registry, stored: asyncpg.Record, args: Mapping[str, Any]) -> _Arguments:
    before = msgspec.json.decode(stored["args"])
    unmasked = {name: before.get(name) if value == MASK else value for name, value in args.items()}
    job = registry.build(stored["name"], unmasked)
    try:
        outdated = _own_tags(registry.build(stored["name"], before))
    except DispatchError:  # which may be why they are being replaced
        outdated = []
    kept = [tag for tag in stored["tags"] or () if tag not in outdated]
    tags = list(dict.fromkeys([*_own_tags(job), *kept]))
    spec = job.__jobspec__
    return _Arguments(
        encode_lines(spec, [job]),
        spec.keys.get("unique_ignores"),
        spec.keys.get("limit_ignores"),
        tags or None,
        to_json(spec.route),
    )


def _own_tags(job: Job) -> list[str]:
    return list(Plan().route(job, nested=False).get("tags", ()))
