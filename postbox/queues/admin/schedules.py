"""Cron schedules.

Each tick queues one job, however many hosts run. Ticks missed in a downtime queue one in all.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import NoReturn

import asyncpg
import msgspec

from postbox.database import Database, Queries, to_json
from postbox.queues.admin.rows import records
from postbox.queues.definition.checks import unknown
from postbox.queues.definition.registry import Registry
from postbox.queues.errors import UnknownId
from postbox.queues.options import Schedule
from postbox.queues.runtime.connections import BRIEF, CONTENTION, EngineDatabase, EnginePool

sql = Queries(__file__)


class ScheduleInfo(msgspec.Struct):
    name: str
    job: str
    cron: str
    timezone: str
    enabled: bool
    paused: bool
    next_at: datetime | None
    last_at: datetime | None
    last_job: int | None


class Schedules:
    def __init__(self, pool: EnginePool, db: Database, registry: Registry) -> None:
        self._db = db
        self._brief = EngineDatabase(pool, BRIEF, silence=15)
        self._registry = registry

    async def record(self) -> None:
        registry = self._registry
        if not registry.schedules:
            return
        now = await self._db.fetchval(sql.now)
        declared = [
            {
                "name": name,
                "configured": name in registry.configured_schedules,
                "next_at": schedule.next_after(now),
            }
            | asdict(schedule)
            for name, schedule in registry.schedules.items()
        ]
        await self._db.execute(sql.record, to_json(declared))
        await self._db.execute(sql.revive, [*registry.schedules])

    async def tick(self, names: Iterable[str]) -> int:
        """Queue what is due among these schedules, and return how many jobs that was."""
        fired = 0
        for name, cron, timezone, due_at, now in await self._brief.fetch(sql.due, [*names]):
            following = Schedule(cron, timezone).next_after(now)
            # An open transaction may hold its job's unique key. It then stays due.
            with suppress(*CONTENTION, asyncpg.QueryCanceledError):
                fired += bool(await self._brief.fetchval(sql.fire, name, due_at, following))
        return fired

    async def list(self) -> list[ScheduleInfo]:
        return records(await self._db.fetch(sql.list), ScheduleInfo)

    async def run_now(self, name: str) -> int:
        job_id: int | None = await self._db.fetchval(sql.run_now, name)
        return job_id or await self._refuse(name)

    async def pause(self, name: str, paused: bool = True) -> None:
        if not await self._db.fetch(sql.pause, name, paused):
            await self._refuse(name)

    async def _refuse(self, name: str) -> NoReturn:
        raise UnknownId(
            unknown("schedule", name, (schedule.name for schedule in await self.list()))
        )
