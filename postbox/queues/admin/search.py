"""Looks for jobs for a bounded time. More indexes would slow every job down, so it reads ranges of ids instead."""

from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from postbox.database import Database, Pool, Queries
from postbox.queues.admin.filters import JobFilter, statement

sql = Queries(__file__)
LAST_ID = 2**63 - 1
FIRST_WIDTH = 10_000
WIDEST = 100_000  # so that a wide step through sparse ids does not land in a million rows
MOST_STEPS = 100  # wider still, where ids are that sparse
LANE_HEAD = 1_000


class Matches(NamedTuple):
    ids: list[int]
    before: int | None  # where to go on; None once every job has been looked at


async def search(pool: Pool, matching: JobFilter, limit: int, before: int | None, seconds: float) -> Matches:
    """Newest first. It may end with fewer than `limit`, even none, and still have more to look at."""
    deadline = monotonic() + seconds
    async with pool.acquire() as db, db.transaction():
        await db.execute(sql.pin_planner)
        matching = await _narrowed(db, matching)
        top = min(matching.last_id or LAST_ID, LAST_ID if before is None else before - 1)
        width = FIRST_WIDTH if matching.ids is None else LAST_ID
        ids: list[int] = []
        while ends := await db.fetchrow(sql.id_range, matching.places, matching.first_id or 0, top):
            began, (least, top) = monotonic(), ends
            bottom = max(least, top - width + 1)
            window = replace(matching, first_id=bottom, last_id=top)
            ids += await db.fetchval(*statement(sql.ids, window, limit + 1 - len(ids)))
            if len(ids) > limit:
                return Matches(ids[:limit], ids[limit - 1])
            now, top = monotonic(), bottom - 1
            if now >= deadline and top >= least:
                return Matches(ids, bottom)
            fits = int(width * (deadline - now) / (now - began + 1e-6))
            is_indexed = matching.tag is not None or matching.flow is not None
            widest = LAST_ID if is_indexed else max(WIDEST, (top - least) // MOST_STEPS)
            width = max(FIRST_WIDTH, min(width * 4, fits, widest))
        return Matches(ids, None)


async def _narrowed(db: Database, matching: JobFilter) -> JobFilter:
    """The claim index knows the few running, scheduled or waiting jobs among a million ready ones."""
    if matching.ids is not None or matching.places != ["live"]:
        return matching
    await db.execute(sql.pin_claim_index)
    ids = await db.fetchval(sql.in_lanes, matching.states, matching.queue, matching.name, LANE_HEAD)
    await db.execute(sql.unpin_claim_index)
    return matching if ids is None else replace(matching, ids=ids)
