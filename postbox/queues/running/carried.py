"""Reads what was carried to jobs. Runs that start together share one query."""

from __future__ import annotations

from collections.abc import Awaitable
from functools import cached_property
from typing import Any

import msgspec

from postbox.database import Queries
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import EngineDatabase, EnginePool
from postbox.queues.runtime.gatherer import SharedCommits

sql = Queries(__file__)
Values = dict[str, Any]


class Carried:
    def __init__(self, pool: EnginePool, background: Background) -> None:
        self._pool = pool
        self._background = background

    def load(self, job_id: int) -> Awaitable[Values]:
        return self._shared.submit(job_id)

    @cached_property
    def _shared(self) -> SharedCommits[int, Values]:
        return SharedCommits(self._pool, self._background, _load)


async def _load(ids: list[int], db: EngineDatabase) -> list[Values]:
    rows = await db.fetch(sql.load, ids)
    return [msgspec.json.decode(values or "{}") for (values,) in rows]
