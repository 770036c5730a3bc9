"""Cron schedules. Each tick queues one job, however many hosts run, and ticks missed in a downtime queue one in all."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

import msgspec

from postbox.database import Queries, to_json
from postbox.queues.admin.rows import records
from postbox.queues.checks import unknown
from postbox.queues.errors import UnknownId
from postbox.queues.options import Schedule

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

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
    def __init__(self, box: Postbox) -> None:
        self._box = box

    async def record(self) -> None:
        registry = self._box.registry
        if not registry.schedules:
            return
        now = await self._box.db.fetchval(sql.now)
        declared = [
            {
                "name": name,
                "configured": name in registry.configured_schedules,
                "next_at": schedule.next_after(now),
            }
            | asdict(schedule)
            for name, schedule in registry.schedules.items()
        ]
        await self._box.db.execute(sql.record, to_json(declared))

    async def tick(self, names: Iterable[str]) -> int:
        """Queue what is due among these schedules, and return how many jobs that was."""
        link, fired = self._box.links.upkeep, 0
        for due in await link.fetch(sql.due, [*names]):
            following = (
                Schedule(due["cron"], due["timezone"]).next_after(due["now"]).astimezone(UTC)
            )
            fired += bool(await link.fetchval(sql.fire, due["name"], due["next_at"], following))
        return fired

    async def list(self) -> list[ScheduleInfo]:
        return records(await self._box.db.fetch(sql.list), ScheduleInfo)

    async def run_now(self, name: str) -> int:
        job_id: int | None = await self._box.db.fetchval(sql.run_now, name)
        return job_id or await self._refuse(name)

    async def pause(self, name: str, paused: bool = True) -> None:
        if not await self._box.db.fetch(sql.pause, name, paused):
            await self._refuse(name)

    async def _refuse(self, name: str) -> NoReturn:
        raise UnknownId(
            unknown("schedule", name, (schedule.name for schedule in await self.list()))
        )
