"""Cron schedules.

Each tick queues one job, however many hosts run. Ticks missed in a downtime queue one in all.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import NoReturn

import asyncpg
import msgspec

from postbox.database import Database, Queries, to_json
from postbox.queues.admin.rows import records
from postbox.queues.definition.checks import check_name, unknown
from postbox.queues.definition.registry import Registry
from postbox.queues.dispatch.arguments import encode_lines
from postbox.queues.dispatch.plans import Plan
from postbox.queues.dispatch.statements import Statement
from postbox.queues.errors import DefinitionError, DispatchError, UnknownId
from postbox.queues.job import Job
from postbox.queues.options import Schedule
from postbox.queues.runtime.connections import BRIEF, CONTENTION, EngineDatabase, EnginePool

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")
FIRED_AT_ONCE = 500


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
    declared: bool  # by a class or the settings, not made by `put`


class Schedules:
    def __init__(self, pool: EnginePool, db: EngineDatabase, registry: Registry) -> None:
        self._db = db
        self._brief = EngineDatabase(pool, BRIEF, silence=15)
        self._registry = registry
        self._reported: set[str] = set()

    async def record(self) -> None:
        registry = self._registry
        if not registry.schedules:
            return
        now = await self.now()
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
        for (name,) in await self._db.fetch(sql.taken, [*registry.schedules]):
            log.error("schedule %s is ignored: one that was made at run time has its name", name)

    async def put(
        self,
        name: str,
        job: Job,
        *,
        cron: str,
        timezone: str = "UTC",
        queue: str | None = None,
        connection: Database | None = None,
    ) -> None:
        """Make a schedule, or replace the one of this name. It stays until it is deleted.

        On `connection`, it joins that transaction.
        """
        db = self._db.borrow(connection) if connection else self._db
        now = await db.fetchval(sql.now)
        statement = putting(name, job, Schedule(cron, timezone, queue=queue), now, self._registry)
        check_put(name, await db.fetchval(statement.query, *statement.params))

    async def delete(self, name: str, *, connection: Database | None = None) -> bool:
        """Delete a schedule that `put` made. Returns whether there was one."""
        statement = deleting(name)
        db = self._db.borrow(connection) if connection else self._db
        return was_deleted(name, await db.fetchval(statement.query, *statement.params))

    async def now(self) -> datetime:
        """The database's time, by which schedules fire."""
        now: datetime = await self._db.fetchval(sql.now)
        return now

    async def tick(self, names: Iterable[str]) -> int:
        """Fire what is due among these declared schedules and all that were put. Gives how many."""
        now = await self._brief.fetchval(sql.now)
        fired = await self._fire(await self._brief.fetch(sql.declared_due, [*names], now), now)
        after = (None, "")
        while due := await self._brief.fetch(sql.put_due, now, *after, FIRED_AT_ONCE):
            fired += await self._fire(due, await self._brief.fetchval(sql.now))
            after = (due[-1]["next_at"], due[-1]["name"])
        return fired

    async def get(self, name: str) -> ScheduleInfo:
        found = records(await self._db.fetch(sql.get, name), ScheduleInfo)
        return found[0] if found else await self._refuse(name)

    async def list(self, *, after: str = "", limit: int = 1_000) -> list[ScheduleInfo]:
        """The declared schedules, and then up to `limit` of those that were put, by name.

        `after` goes on from the last name of such a page.
        """
        return records(await self._db.fetch(sql.list, after, limit), ScheduleInfo)

    async def run_now(self, name: str) -> int:
        job_id: int | None = await self._db.fetchval(sql.run_now, name)
        return job_id or await self._refuse(name)

    async def pause(self, name: str, paused: bool = True) -> None:
        if not await self._db.fetch(sql.pause, name, paused):
            await self._refuse(name)

    async def _fire(self, due: Sequence[asyncpg.Record], now: datetime) -> int:
        if not due:
            return 0
        lines = {(row["cron"], row["timezone"]) for row in due}
        following = {line: self._next_after(Schedule(*line), now) for line in lines}
        ticks = [{**row, "following": following[row["cron"], row["timezone"]]} for row in due]
        ticks = [tick for tick in ticks if tick["following"]]
        try:
            return int(await self._brief.fetchval(sql.tick, to_json(ticks)))
        except (*CONTENTION, asyncpg.QueryCanceledError):
            # An open transaction may hold one job's unique key. Only that schedule stays due.
            if len(due) == 1:
                return 0
        except asyncpg.PostgresError as error:
            if len(due) == 1:
                self._report_once(f"schedule {due[0]['name']} cannot fire: {error}")
                return 0
        half = len(due) // 2
        return await self._fire(due[:half], now) + await self._fire(due[half:], now)

    def _next_after(self, schedule: Schedule, now: datetime) -> datetime | None:
        """None leaves it to other hosts, as when this one lacks its time zone."""
        try:
            return schedule.next_after(now)
        except DefinitionError as error:
            self._report_once(f"a schedule cannot fire on this host: {error}")
            return None

    def _report_once(self, trouble: str) -> None:
        if trouble not in self._reported:
            self._reported.add(trouble)
            log.error("%s", trouble)

    async def _refuse(self, name: str) -> NoReturn:
        raise UnknownId(
            unknown("schedule", name, (schedule.name for schedule in await self.list()))
        )


def putting(name: str, job: Job, when: Schedule, now: datetime, registry: Registry) -> Statement:
    """Any driver can run it. `check_put` takes what it gives."""
    check_name(name, "A schedule's name")
    if name in registry.schedules:
        raise _is_declared(name)
    if not isinstance(job, Job):
        raise DispatchError(f"A schedule takes one job with its arguments, not {job!r:.60}")
    plan = Plan(queue=when.queue)
    plan.statement([job])  # refuses what a dispatch would
    spec = job.__jobspec__
    row = {
        "name": name,
        "job": spec.name,
        "args": msgspec.Raw(encode_lines(spec, [job])),
        "queue": when.queue,
        "cron": check_name(when.cron, "A cron line"),
        "timezone": when.timezone,
        "next_at": when.next_after(now),
        "route": plan.route(job, nested=False),
    }
    return Statement(sql.put, (msgspec.json.encode(row).decode(),))


def check_put(name: str, answer: Sequence[int]) -> None:
    (stored,) = answer
    if not stored:
        raise _is_declared(name)


def deleting(name: str) -> Statement:
    """Any driver can run it. `was_deleted` takes what it gives."""
    return Statement(sql.delete, (check_name(name, "A schedule's name"),))


def was_deleted(name: str, answer: Sequence[int]) -> bool:
    deleted, declared = answer
    if declared:
        raise _is_declared(name)
    return bool(deleted)


def _is_declared(name: str) -> DefinitionError:
    return DefinitionError(
        f"Schedule {name} is declared by a class or the settings. Change it there."
    )
