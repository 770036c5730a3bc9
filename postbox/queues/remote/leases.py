"""Jobs with `remote = True`: leased to workers outside, and completed on their word."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from time import monotonic
from typing import Any, NamedTuple, NoReturn

import asyncpg

from postbox.database import Database, Queries, to_json
from postbox.queues.context import Context
from postbox.queues.definition.registry import Registry
from postbox.queues.definition.spec import Misfit
from postbox.queues.dispatch.statements import run_in_rounds
from postbox.queues.errors import AlreadyCompleted, LeaseLost
from postbox.queues.job import Job
from postbox.queues.remote.waiting_room import WaitingRoom
from postbox.queues.running.claim import Claim, EarlierRuns, Services
from postbox.queues.running.job_database import JobDatabase
from postbox.queues.running.outcomes import Outcome, outcome_of, outcome_of_misfit, record
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import PATIENT, EngineDatabase
from postbox.queues.runtime.gatherer import SharedCommits
from postbox.queues.runtime.listener import Listener

sql = Queries(__file__)
STATEMENTS_AT_ONCE = 5


@dataclass(frozen=True)
class Lease:
    id: int
    token: str
    expires_at: datetime
    job: Any


class _EndedLease(NamedTuple):
    process: int
    queue: str
    name: str
    became: str
    ran: float


class Remote:
    def __init__(
        self, services: Services, registry: Registry, listener: Listener, background: Background
    ) -> None:
        self._services = services
        self._registry = registry
        self._listener = listener
        self._background = background
        self._db = EngineDatabase(services.engine, PATIENT, silence=120, waiting=STATEMENTS_AT_ONCE)
        self._rooms: dict[tuple[type[Job], ...], WaitingRoom] = {}
        self._endings = SharedCommits(services.engine, background, _close_leases)

    async def lease(
        self, classes: Sequence[type[Job]], *, holder: str, limit: int = 1, seconds: float = 300
    ) -> list[Lease]:
        """The most urgent due jobs on these classes' own queues."""
        offered = [secrets.token_urlsafe(18) for _ in range(limit)]
        tokens = {_process(token, holder): token for token in offered}
        leases = []
        for row in await self._db.fetch(sql.lease, *_lanes(classes), list(tokens), holder, seconds):
            process = row["lease"]
            try:
                job = self._registry.by_any_name[row["name"]].decode(row["args"])
            except Misfit as misfit:
                claimed = await self._claimed(row["id"], process)
                claim = self._claim(row["id"], process, claimed)
                await self._record(process, claimed, outcome_of_misfit(claim, row["id"], misfit))
            else:
                leases.append(Lease(row["id"], tokens[process], row["expires_at"], job))
        room = self._rooms.get(tuple(classes))
        if leases and room:
            room.wake_one()  # there may be more
        return leases

    async def wait(self, classes: Sequence[type[Job]], timeout: float) -> bool:
        """True as soon as there may be something to lease. It holds no connection."""
        key = tuple(classes)
        if key not in self._rooms:
            queues, names = _lanes(classes)
            self._rooms[key] = WaitingRoom(
                self._db, self._listener, self._background, queues, names
            )
        return await self._rooms[key].wait(timeout)

    async def extend(
        self, job_id: int, token: str, *, holder: str, seconds: float = 300
    ) -> datetime:
        process = _process(token, holder)
        expires_at: datetime | None = await self._db.fetchval(sql.extend, job_id, process, seconds)
        return expires_at or await self._refuse(job_id, process)

    async def job(self, job_id: int, token: str, *, holder: str) -> Any:
        process = _process(token, holder)
        return self._context(job_id, process, await self._claimed(job_id, process)).job

    @asynccontextmanager
    async def complete(
        self, job_id: int, token: str, *, holder: str, result: object = None
    ) -> AsyncIterator[tuple[Any, Context]]:
        """One transaction that commits with the job's success. An exception keeps the lease.

        Only a repeat with the same `result` counts as `AlreadyCompleted`.
        """
        process = _process(token, holder)
        stored = None if result is None else to_json(result)
        database = JobDatabase(self._services.pool, self._services.engine)
        async with database.transaction("read_committed") as transaction:
            connection = transaction.connection
            claimed = await connection.fetchrow(sql.lock_claim, job_id, process)
            if claimed:
                ctx = self._context(job_id, process, claimed)
                ctx.database = database
                yield ctx.job, ctx
                await run_in_rounds(connection, [ctx.writes or ()])
                await connection.execute(
                    sql.succeed, job_id, process, claimed["started_at"], stored
                )
        if claimed is None:
            await self._refuse(job_id, process, stored)
        await self._close(process, claimed, "succeeded")

    async def lift(self, transaction: Database, job_ids: Sequence[int], priority: int) -> set[int]:
        """Raise jobs to `priority`, even if they were leased before. Returns those still open.

        None of those can complete until the transaction has.
        """
        return set(await transaction.fetchval(sql.lift, job_ids, priority))

    async def fail(self, job_id: int, token: str, error: BaseException, *, holder: str) -> None:
        """As if its handler had raised `error`."""
        process = _process(token, holder)
        claimed = await self._claimed(job_id, process)
        outcome = outcome_of(self._context(job_id, process, claimed), error, claimed["ran"])
        if not await self._record(process, claimed, outcome):
            await self._refuse(job_id, process)

    async def _claimed(self, job_id: int, process: int) -> asyncpg.Record:
        claimed = await self._db.fetchrow(sql.claim, job_id, process)
        return claimed or await self._refuse(job_id, process)

    def _claim(self, job_id: int, process: int, claimed: asyncpg.Record) -> Claim:
        queue = claimed["queue"]
        policy = self._registry.policy(self._registry.by_any_name[claimed["name"]], queue)
        earlier = EarlierRuns(*(claimed[field] or 0 for field in EarlierRuns._fields))
        started_at = claimed["started_at"]
        return Claim(
            self._services, queue, policy, process, started_at, {job_id: earlier}, monotonic()
        )

    def _context(self, job_id: int, process: int, claimed: asyncpg.Record) -> Context:
        job = self._registry.by_any_name[claimed["name"]].decode(claimed["args"])
        return Context(job_id, job, self._claim(job_id, process, claimed))

    async def _record(self, process: int, claimed: asyncpg.Record, outcome: Outcome) -> bool:
        if not await record(self._db, process, [outcome]):
            return False
        await self._close(process, claimed, outcome.run.became)
        return True

    async def _close(self, process: int, claimed: asyncpg.Record, became: str) -> None:
        ended = _EndedLease(process, claimed["queue"], claimed["name"], became, claimed["ran"])
        await self._endings.submit(ended)

    async def _refuse(self, job_id: int, process: int, result: str | None = None) -> NoReturn:
        if await self._db.fetchval(sql.completed, job_id, process, result):
            raise AlreadyCompleted(f"This lease has completed job {job_id} already.")
        raise LeaseLost(f"This lease does not hold job {job_id}.")


async def _close_leases(ended: list[_EndedLease], db: EngineDatabase) -> list[None]:
    """Forgets them, and counts them for the charts."""
    await db.execute(sql.close, *zip(*ended, strict=True))
    return [None] * len(ended)


def _process(token: str, holder: str) -> int:
    """A claim's id follows from its token and holder, so a token is of no use to anyone else."""
    digest = hashlib.sha256(f"{holder}\0{token}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) >> 1


def _lanes(classes: Sequence[type[Job]]) -> tuple[list[str], list[str]]:
    """The queues, and beside them the names."""
    specs = [cls.__jobspec__ for cls in classes]
    lanes = [(spec.queue, name) for spec in specs for name in (spec.name, *spec.former_names)]
    return [queue for queue, _ in lanes], [name for _, name in lanes]
