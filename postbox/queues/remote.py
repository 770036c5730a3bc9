"""Jobs with `remote = True`: leased to workers outside, such as browser collectors, and completed on their word."""

from __future__ import annotations

import asyncio
import hashlib
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NoReturn

import asyncpg
import msgspec

from postbox.database import Database, Queries, to_json
from postbox.queues.checks import misfit
from postbox.queues.context import Claim, Context
from postbox.queues.errors import AlreadyCompleted, LeaseLost
from postbox.queues.job import Job
from postbox.queues.job_database import JobDatabase
from postbox.queues.outcomes import Setback, escaped, setback_for
from postbox.queues.waiting_room import WaitingRoom

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

sql = Queries(__file__)
Classes = tuple[type[Job], ...]


@dataclass(frozen=True)
class Lease:
    id: int
    token: str
    expires_at: datetime
    job: Any


class Remote:
    def __init__(self, box: Postbox) -> None:
        self._box = box
        self._rooms: dict[Classes, WaitingRoom] = {}
        self._closer = _Closer(box)

    async def lease(
        self, classes: Sequence[type[Job]], *, holder: str, limit: int = 1, seconds: float = 300
    ) -> list[Lease]:
        """The most urgent due jobs on these classes' own queues."""
        tokens = {
            _process(token, holder): token
            for token in (secrets.token_urlsafe(18) for _ in range(limit))
        }
        leases = []
        for row in await self._box.db.fetch(
            sql.lease, *_lanes(classes), list(tokens), holder, seconds
        ):
            kind = self._box.registry.by_any_name[row["name"]]
            try:
                leases.append(
                    Lease(
                        row["id"],
                        tokens[row["lease"]],
                        row["expires_at"],
                        kind.decoder.decode(row["args"]),
                    )
                )
            except Exception as error:  # a class's __post_init__ may raise anything
                claimed = await self._claimed(row["id"], row["lease"])
                reason = escaped(misfit(kind.name, error, has_secrets=bool(kind.secret)))
                await self._settle(
                    row["lease"],
                    claimed,
                    Setback(row["id"], claimed["started_at"], "reject", 0, error=reason),
                )
        if leases and (room := self._rooms.get(tuple(classes))):
            room.wake_one()  # there may be more
        return leases

    async def wait(self, classes: Sequence[type[Job]], timeout: float) -> bool:
        """True as soon as there may be something to lease. It holds no connection."""
        if tuple(classes) not in self._rooms:
            self._rooms[tuple(classes)] = WaitingRoom(self._box, *_lanes(classes))
        return await self._rooms[tuple(classes)].wait(timeout)

    async def extend(
        self, job_id: int, token: str, *, holder: str, seconds: float = 300
    ) -> datetime:
        process = _process(token, holder)
        expires_at: datetime | None = await self._box.db.fetchval(
            sql.extend, job_id, process, seconds
        )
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
        process, database = _process(token, holder), JobDatabase(self._box.db)
        stored = None if result is None else to_json(result)
        async with database.transaction() as connection:
            if claimed := await connection.fetchrow(sql.lock_claim, job_id, process):
                ctx = self._context(job_id, process, claimed)
                ctx.database = database
                yield ctx.job, ctx
                await connection.execute(sql.succeed, job_id, process, stored)
        if claimed is None:
            await self._refuse(job_id, process, stored)
        await self._closer.close(process, claimed, "succeeded")

    async def lift(self, transaction: Database, job_ids: Sequence[int], priority: int) -> set[int]:
        """Raise jobs to `priority`, even if they were leased before, and return those that have not ended.

        None of those can complete until the transaction has.
        """
        return set(await transaction.fetchval(sql.lift, job_ids, priority))

    async def fail(self, job_id: int, token: str, error: BaseException, *, holder: str) -> None:
        """As if its handler had raised `error`."""
        process = _process(token, holder)
        claimed = await self._claimed(job_id, process)
        setback = setback_for(self._context(job_id, process, claimed), error, claimed["ran"])
        if not await self._settle(process, claimed, setback):
            await self._refuse(job_id, process)

    async def _claimed(self, job_id: int, process: int) -> asyncpg.Record:
        return await self._box.db.fetchrow(sql.claim, job_id, process) or await self._refuse(
            job_id, process
        )

    def _context(self, job_id: int, process: int, claimed: asyncpg.Record) -> Context:
        kind, queue = self._box.registry.by_any_name[claimed["name"]], claimed["queue"]
        policy, failures = self._box.registry.policy(kind, queue), {job_id: claimed["failures"]}
        claim = Claim(self._box, queue, policy, process, claimed["started_at"], failures)
        return Context(job_id, kind.decoder.decode(claimed["args"]), claim)

    async def _settle(self, process: int, claimed: asyncpg.Record, setback: Setback) -> bool:
        became = await self._box.db.fetchval(
            sql.settle, process, msgspec.json.encode([setback]).decode()
        )
        if became:
            await self._closer.close(process, claimed, became)
        return bool(became)

    async def _refuse(self, job_id: int, process: int, result: str | None = None) -> NoReturn:
        if await self._box.db.fetchval(sql.completed, job_id, process, result):
            raise AlreadyCompleted(f"This lease has completed job {job_id} already.")
        raise LeaseLost(f"This lease does not hold job {job_id}.")


class _Closer:
    """Forgets ended leases and counts them for the charts, many to a statement, since all write the same row."""

    def __init__(self, box: Postbox) -> None:
        self._box = box
        self._turn = asyncio.Lock()
        self._ended: defaultdict[tuple[str, str], list[tuple[int, str, float]]] = defaultdict(list)

    async def close(self, process: int, claimed: asyncpg.Record, became: str) -> None:
        lane = claimed["queue"], claimed["name"]
        self._ended[lane].append((process, became, claimed["ran"]))
        async with self._turn:
            if ended := self._ended.pop(lane, None):
                await self._box.db.execute(sql.close, *lane, *zip(*ended, strict=True))


def _process(token: str, holder: str) -> int:
    """A claim's id follows from its token and holder, so a token is of no use to anyone else."""
    digest = hashlib.sha256(f"{holder}\0{token}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) >> 1


def _lanes(classes: Sequence[type[Job]]) -> tuple[list[str], list[str]]:
    lanes = [
        (cls.__kind__.queue, name)
        for cls in classes
        for name in (cls.__kind__.name, *cls.__kind__.former_names)
    ]
    return [queue for queue, _ in lanes], [name for _, name in lanes]
