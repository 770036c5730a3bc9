"""Asks the database for jobs, and sets things right when it may disagree about who has them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import repeat
from time import monotonic
from typing import Any, NamedTuple

import msgspec

from postbox.database import Queries
from postbox.queues.context import Context
from postbox.queues.definition.spec import Misfit
from postbox.queues.running.claim import Claim, EarlierRuns, Services
from postbox.queues.runtime.connections import PATIENT, EngineDatabase
from postbox.queues.worker.lanes import Lane
from postbox.queues.worker.tracks import Claimed, Track

sql = Queries(__file__)
ClaimKey = tuple[int, datetime | None]  # a job's id and when it was claimed
_earlier_runs = msgspec.json.Decoder(dict[int, EarlierRuns])


class LimitedRequest(NamedTuple):
    """With its track, the fields of postbox.claim_request."""

    calls: int
    chunk_wait: float
    limits: list[str]
    keyed_limits: list[str]
    older_than: datetime | None


class Claimant:
    """The caller must hand the jobs of a claim to its slots before it awaits anything else."""

    def __init__(
        self,
        services: Services,
        *,
        known: Callable[[], Iterable[ClaimKey]],
        lost: Callable[[set[ClaimKey]], None],
        misfit: Callable[[Claim, int, Misfit], None],
    ) -> None:
        self.process = 0
        self._services = services
        self._db = EngineDatabase(services.engine, PATIENT, silence=15)
        self._known = known
        self._lost = lost
        self._misfit = misfit
        self._lock = asyncio.Lock()
        self._epoch = 0
        self._in_doubt = False
        self._asked_at = 0.0

    def begin(self, process: int) -> None:
        self.process = process
        self._epoch = 0
        self._in_doubt = False

    async def claim_plain(self, calls: int, tracks: Sequence[Track]) -> list[Claimed]:
        places = [(track.lane.slots.queue, *track.key, *track.position) for track in tracks]
        return await self._claim(sql.claim, calls, *zip(*places, strict=True))

    async def claim_limited(self, track: Track, asked: LimitedRequest) -> list[Claimed]:
        request = asked._asdict() | {
            "queue": track.lane.slots.queue,
            "lane": track.key[0],
            "priority": track.key[1],
            "from_at": track.position[0],
            "from_id": track.position[1],
            "chunk": track.lane.spec.chunk,
            "after_key": track.after_key,
        }
        return await self._claim(sql.claim_limited, msgspec.json.encode(request).decode())

    async def add_keys(self, track: Track) -> None:
        await self._db.execute(sql.add_keys, track.key[0], track.lane.spec.keys["limit_ignores"])

    def calls_from(self, claimed: Claimed, lane: Lane) -> list[Context]:
        """A context for each handler call. A job that cannot be decoded is dealt with alone."""
        spec = lane.spec
        claim = Claim(
            self._services,
            lane.slots.queue,
            lane.policy,
            self.process,
            claimed["started_at"],
            asked_at=self._asked_at,
            in_flows=claimed["in_flows"],
            lane=lane,
        )
        if claimed["earlier_runs"]:
            claim.earlier_runs = _earlier_runs.decode(claimed["earlier_runs"])
        try:
            jobs = spec.decoder.decode_lines(claimed["args"])
        except Exception:
            runs = self._decode_singly(claimed, claim)
        else:
            runs = list(map(Context, claimed["ids"], jobs, repeat(claim)))
        if not spec.cls.chunk:
            return runs
        chunks = (runs[first : first + spec.chunk] for first in range(0, len(runs), spec.chunk))
        return [Context(members[0].id, members[0].job, claim, members) for members in chunks]

    async def doubt(self) -> None:
        """The server has changed, and may have lost claims or outcomes."""
        async with self._lock:
            self._in_doubt = True

    async def resolve_doubt(self) -> None:
        if self._in_doubt:
            async with self._lock:
                await self._reconcile()

    def _decode_singly(self, claimed: Claimed, claim: Claim) -> list[Context]:
        runs = []
        for job_id, line in zip(claimed["ids"], claimed["args"].split("\n"), strict=True):
            try:
                runs.append(Context(job_id, claim.lane.spec.decode(line), claim))
            except Misfit as misfit:
                self._misfit(claim, job_id, misfit)
        return runs

    async def _claim(self, query: str, *args: Any) -> list[Any]:
        async with self._lock:
            await self._reconcile()
            self._in_doubt = True
            self._asked_at = monotonic()
            rows = await self._db.fetch(query, self.process, self._epoch, *args)
            self._in_doubt = False
            return rows

    async def _reconcile(self) -> None:
        if not self._in_doubt:
            return
        self._epoch += 1
        known = list(self._known())
        ids = [job_id for job_id, _ in known]
        times = [started_at for _, started_at in known]
        lost = await self._db.fetch(sql.reconcile, self.process, self._epoch, ids, times)
        self._in_doubt = False
        self._lost({(job_id, started_at) for job_id, started_at in lost})
