"""A job's steps, as operators see them."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

import asyncpg
import msgspec

from postbox.database import Pool, Queries
from postbox.masking import Masker
from postbox.queues.admin.rows import records
from postbox.queues.definition.checks import MAX_INT
from postbox.queues.errors import UnknownId
from postbox.queues.runtime.connections import EngineDatabase
from postbox.queues.steps.journal import Kind
from postbox.queues.steps.values import without_types

sql = Queries(__file__)


class StepInfo(msgspec.Struct):
    ordinal: int  # its place among the job's steps
    kind: Kind
    name: str
    number: int  # counts the steps of this kind and name
    state: Literal["waiting", "succeeded", "failed"]
    started_at: datetime
    finished_at: datetime | None
    until: datetime | None  # when a sleep ends, or a receive times out
    flow: int | None  # of a run
    result: Any
    error: str | None


async def read_steps(pool: Pool, job_id: int, after: int, limit: int) -> list[StepInfo]:
    steps = records(await pool.fetch(sql.select, job_id, after, limit), StepInfo, "result")
    if not steps:
        return []
    secrets = await pool.fetchval(sql.secrets, job_id, [step.flow for step in steps if step.flow])
    mask = Masker().including(msgspec.json.decode(secrets))
    for step in steps:
        result = without_types(step.result) if step.kind == "step" else step.result
        step.result = mask.within(result)
        step.name = mask(step.name)
    return steps


async def count_unread(pool: Pool, job_id: int) -> dict[str, int]:
    return {row["topic"]: row["count"] for row in await pool.fetch(sql.unread, job_id)}


async def retry_from(db: EngineDatabase, job_id: int, ordinal: int) -> list[asyncpg.Record]:
    """Gives the rows of postbox.retry."""
    if not 0 < ordinal <= MAX_INT or not await db.fetchval(sql.exists, job_id, ordinal):
        raise UnknownId(f"Job {job_id} has no step {ordinal}.")
    return await db.fetch(sql.retry_from, job_id, ordinal)
