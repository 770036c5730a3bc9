"""Searches jobs for a bounded time, by ranges of ids, since more indexes would slow every job."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from time import monotonic
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from postbox.database import Connection, Pool, Queries
from postbox.queues.admin.filters import JobFilter, statement

sql = Queries(__file__)
LAST_ID = 2**63 - 1
BRIEFLY = 0.1  # seconds to spend on filling a page
AT_MOST = 1.0  # seconds, while nothing is found
FIRST_WIDTH = 10_000  # ids in the first step
WIDEST = 1_500_000  # so that a wide step through sparse ids does not land in millions of rows
MOST_STEPS = 100  # wider still, where ids are that sparse
# How many connections share a wide step. The view's functions rule out a parallel plan.
READERS = 3
LANE_HEAD = 1_000


class Reach(Struct):
    """Every job from this one on has been searched."""

    id: int
    created_at: Annotated[datetime, Meta(description="When that job was queued.")]


class Matches(NamedTuple):
    ids: list[int]
    before: int | None = None  # where to go on; None once every job has been searched
    searched_to: Reach | None = None  # only if time ran out before the page was full


async def search(pool: Pool, matching: JobFilter, limit: int, before: int | None) -> Matches:
    """Find the ids that match, newest first, in steps that widen while time is left."""
    began = monotonic()
    matching = await _narrowed(pool, matching)
    top = min(matching.last_id or LAST_ID, LAST_ID if before is None else before - 1)
    width = FIRST_WIDTH if matching.ids is None else LAST_ID
    ids: list[int] = []
    while ends := await _id_range(pool, matching, top):
        stepped = monotonic()
        least, top = ends
        bottom = max(least, top - width + 1)
        ids += await _read(pool, matching, range(bottom, top + 1), limit + 1 - len(ids))
        if len(ids) > limit:
            return Matches(ids[:limit], ids[limit - 1])
        if bottom == least:
            break
        now = monotonic()
        top = bottom - 1
        time_left = began + (BRIEFLY if ids else AT_MOST) - now
        if time_left <= 0:
            reached = await pool.fetchrow(sql.first_from, bottom)
            return Matches(ids, bottom, Reach(*reached) if reached else None)
        fits = int(width * time_left / (now - stepped + 1e-6))
        widest = LAST_ID if matching.is_indexed else max(WIDEST, (top - least) // MOST_STEPS)
        width = max(FIRST_WIDTH, min(width * 4, fits, widest))
    return Matches(ids)


async def _id_range(pool: Pool, matching: JobFilter, top: int) -> tuple[int, int] | None:
    async with _planning(pool, sql.by_any_index) as db:
        ends = await db.fetchrow(sql.id_range, matching.places, matching.first_id or 0, top)
    return (ends["least"], ends["greatest"]) if ends else None


async def _read(pool: Pool, matching: JobFilter, step: range, limit: int) -> list[int]:
    """The newest matches among the ids of `step`."""

    async def read(part: range, plan: str) -> list[int]:
        async with _planning(pool, plan) as db:
            within = replace(matching, first_id=part[0], last_id=part[-1])
            return list(await db.fetchval(*statement(sql.ids, within, limit)))

    if matching.is_indexed or len(step) <= FIRST_WIDTH:
        return await read(step, sql.by_any_index)
    share = len(step) // READERS + 1
    parts = [step[start : start + share] for start in range(0, len(step), share)]
    try:
        async with asyncio.TaskGroup() as tasks:
            reads = [tasks.create_task(read(part, sql.page_by_page)) for part in reversed(parts)]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [job for done in reads for job in done.result()][:limit]


async def _narrowed(pool: Pool, matching: JobFilter) -> JobFilter:
    """Use the claim index to find the few jobs that are not ready among a million that are."""
    if matching.ids is not None or matching.places != ["live"]:
        return matching
    async with _planning(pool, sql.in_index_order) as db:
        ids = await db.fetchval(
            sql.in_lanes, matching.states, matching.queue, matching.name, LANE_HEAD
        )
        if ids is None and not {"ready", "running"}.intersection(matching.states or ()):
            newest = await db.fetchval(sql.newest_not_due)
            return replace(matching, last_id=min(newest, matching.last_id or LAST_ID))
    return replace(matching, ids=ids)


@asynccontextmanager
async def _planning(pool: Pool, plan: str) -> AsyncIterator[Connection]:
    """Give a connection that reads by `plan`, since the tables' statistics are often stale."""
    async with pool.acquire() as db, db.transaction():
        await db.execute(f"{sql.pin_planner}; {plan}")
        yield db
