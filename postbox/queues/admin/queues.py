"""Queues and the processes that serve them. Changes reach every host, and outlast restarts."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

import asyncpg
import msgspec

from postbox.database import Pool, Queries
from postbox.queues.admin.rows import records
from postbox.queues.definition.checks import check_int, check_name
from postbox.queues.definition.registry import Registry
from postbox.queues.runtime.connections import EngineDatabase

sql = Queries(__file__)
COUNTED_ROWS = 30_000
SAMPLED_PAGES = 3_000


class QueueStatus(msgspec.Struct):
    """Times are in seconds."""

    name: str
    ready: int = 0
    scheduled: int = 0
    waiting: int = 0  # on other jobs
    running: int = 0
    estimated: bool = False  # there were too many to count, so the large counts come from a sample
    oldest_age: float | None = None  # since the oldest ready job fell due
    # Of a job queued now. None if the queue is paused or unserved, or nothing has run.
    expected_wait: float | None = None
    paused: bool = False
    slots: int = 0  # in all live processes; queues that share a pool each show what they could get
    processes: int = 0
    resized_to: int | None = None  # an operator's choice of slots in each process


class QueueSlots(msgspec.Struct):
    queue: str
    slots: int
    running: int


class PoolInfo(msgspec.Struct):
    name: str | None
    balance: str
    slots: int
    queues: list[QueueSlots]


class ProcessInfo(msgspec.Struct):
    """A live worker, as of `seen_at`."""

    id: str
    host: str
    pid: int
    started_at: datetime
    seen_at: datetime
    stopping: bool
    queues: list[str]
    missing: dict[str, str]  # the jobs that it cannot run, each with the reason
    pools: list[PoolInfo]

    @property
    def slots(self) -> int:
        return sum(pool.slots for pool in self.pools)

    @property
    def running(self) -> int:
        return sum(share.running for pool in self.pools for share in pool.queues)


class Queues:
    def __init__(self, db: EngineDatabase, pool: Pool, registry: Registry) -> None:
        self._db = db
        self._pool = pool
        self._registry = registry

    async def in_use(self) -> list[str]:
        """The queues that have a job waiting for its time or its turn."""
        return list(await self._db.fetchval(sql.in_use))

    async def known(self) -> list[str]:
        """Every queue that a job class, a setting, a worker, an operator or a queued job names."""
        return sorted({*self._registry.queues, *await self._pool.fetchval(sql.known)})

    async def status(self) -> list[QueueStatus]:
        """Every known queue, by name. The cost does not grow with the backlog."""
        db = self._pool
        queues = {name: QueueStatus(name) for name in await self.known()} | await self._count()
        for name, paused, concurrency in await db.fetch(sql.settings):
            if queue := queues.get(name):
                queue.paused = paused
                queue.resized_to = concurrency
        _add_slots(queues, await self.processes())
        backlogs = {name: queue.oldest_age or 0 for name, queue in queues.items() if queue.ready}
        rows = await db.fetch(sql.paces, [*backlogs], [*backlogs.values()])
        paces = {pace["queue"]: pace for pace in rows}
        for name, queue in queues.items():
            queue.expected_wait = _expected_wait(queue, paces.get(name))
        return [queues[name] for name in sorted(queues)]

    async def processes(self) -> list[ProcessInfo]:
        return records(await self._pool.fetch(sql.processes), ProcessInfo, "missing", "pools")

    async def pause(self, queue: str) -> None:
        """Start no more of the queue's jobs. Running ones go on."""
        await self._db.execute(sql.pause, check_name(queue, "A queue's name"), True)

    async def resume(self, queue: str) -> None:
        await self._db.execute(sql.pause, check_name(queue, "A queue's name"), False)

    async def resize(self, queue: str, concurrency: int | None) -> None:
        """Set the queue's slots in each process. None goes back to the configured number."""
        slots = None if concurrency is None else check_int(concurrency, "concurrency", 1)
        await self._db.execute(sql.resize, check_name(queue, "A queue's name"), slots)

    async def restart(self) -> int:
        """Ask every worker to end after its running jobs. Returns how many there are."""
        return int(await self._db.fetchval(sql.restart))

    async def _count(self) -> dict[str, QueueStatus]:
        async with (
            self._pool.acquire() as connection,
            connection.transaction(isolation="repeatable_read"),
        ):
            percent = await connection.fetchval(sql.sampled_percent, SAMPLED_PAGES)
            await connection.execute(sql.pin_planner)
            counts = await connection.fetch(sql.counts, COUNTED_ROWS)
            sample = []
            if any(row["cut_short"] for row in counts):
                sample = await connection.fetch(sql.sample, percent)
        sampled = {row["queue"]: row for row in sample}
        return {
            row["queue"]: _with_estimates(row, sampled.get(row["queue"]), percent) for row in counts
        }


def _with_estimates(
    counted: asyncpg.Record, sampled: asyncpg.Record | None, percent: float
) -> QueueStatus:
    """Fill in counts that were cut short from the sample, which is exact for a small table."""
    counts = {state: counted[state] for state in ("ready", "scheduled", "waiting", "running")}
    if sampled:
        to_estimate = list(counts) if percent == 100 else counted["cut_short"]
        for state in to_estimate:
            counts[state] = max(counts[state], round(sampled[state] * 100 / percent))
    estimated = bool(counted["cut_short"]) and percent < 100
    return QueueStatus(
        counted["queue"], **counts, estimated=estimated, oldest_age=counted["oldest_age"]
    )


def _add_slots(queues: dict[str, QueueStatus], processes: list[ProcessInfo]) -> None:
    for name, queue in queues.items():
        shares = [share for share in _shares(processes) if share.queue == name]
        queue.processes = sum(name in process.queues for process in processes)
        queue.slots = sum(share.slots for share in shares)
        if queue.estimated:
            # Jobs with keys run from anywhere in line, not only from the part that was counted.
            queue.running = max(queue.running, sum(share.running for share in shares))


def _shares(processes: list[ProcessInfo]) -> Iterable[QueueSlots]:
    return (share for process in processes for pool in process.pools for share in pool.queues)


def _expected_wait(queue: QueueStatus, pace: asyncpg.Record | None) -> float | None:
    """Estimate how long the backlog will take.

    The recent pace is the best guide, since it includes limits. Without one, use run time by slot.
    """
    if queue.paused:
        return None
    if not queue.ready:
        return 0
    if pace and pace["started_a_second"] and (queue.slots or queue.running):
        return queue.ready / float(pace["started_a_second"])
    if pace and pace["run_seconds"] is not None and queue.slots:
        return queue.ready * float(pace["run_seconds"]) / queue.slots
    return None
