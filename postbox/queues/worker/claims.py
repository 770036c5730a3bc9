"""Asks the database for jobs, and makes good a claim whose answer was lost."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import asyncpg

from postbox.database import Queries
from postbox.queues.checks import misfit
from postbox.queues.context import Claim, Context
from postbox.queues.link import Link
from postbox.queues.outcomes import escaped
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.tracks import Track

sql = Queries(__file__)


class Claimant:
    def __init__(self, link: Link, process: int, known_ids: Callable[[], Iterable[int]]) -> None:
        self.process = process
        self._link = link
        self._known_ids = known_ids
        self._lock = asyncio.Lock()
        self._epoch = 0
        self._in_doubt = False

    async def plain(self, calls: int, tracks: Sequence[Track]) -> list[asyncpg.Record]:
        columns = zip(
            *((track.lane.share.queue, *track.key, *track.position) for track in tracks),
            strict=True,
        )
        return await self._claim(sql.claim, calls, *columns)

    async def limited(
        self, calls: int, track: Track, wait: float, limits: list[str], keyed_limits: list[str]
    ) -> list[asyncpg.Record]:
        place = (track.lane.share.queue, *track.key, *track.position)
        return await self._claim(
            sql.claim_limited,
            calls,
            *place,
            track.lane.kind.chunk,
            wait,
            limits,
            keyed_limits,
            track.after_key,
        )

    async def add_keys(self, track: Track) -> None:
        await self._link.fetch(sql.add_keys, track.key[0], track.lane.kind.keys["limit_ignores"])

    async def resolve_doubt(self) -> None:
        if self._in_doubt:
            async with self._lock:
                await self._reconcile()

    async def _claim(self, query: str, *args: Any) -> list[asyncpg.Record]:
        """The caller must hand the jobs to its slots before it awaits anything else."""
        async with self._lock:
            await self._reconcile()
            self._in_doubt = True
            rows = await self._link.fetch(query, self.process, self._epoch, *args)
            self._in_doubt = False
            return rows

    async def _reconcile(self) -> None:
        if self._in_doubt:
            self._epoch += 1
            await self._link.fetch(
                sql.reconcile, self.process, self._epoch, list(self._known_ids())
            )
            self._in_doubt = False


def calls_from(row: asyncpg.Record, claim: Claim, recorder: Recorder) -> list[Context]:
    """A context for each handler call. A job that cannot be decoded fails alone."""
    kind, ids = claim.lane.kind, row["ids"]
    claim.in_flows = row["in_flows"]
    if row["failures"]:
        claim.failures = dict(zip(ids, row["failures"], strict=True))
    try:
        runs = list(map(Context, ids, kind.decoder.decode_lines(row["args"]), repeat(claim)))
    except Exception:
        runs = []
        for job_id, line in zip(ids, row["args"].split("\n"), strict=True):
            try:
                runs.append(Context(job_id, kind.decoder.decode(line), claim))
            except Exception as error:
                recorder.reject(
                    claim, job_id, escaped(misfit(kind.name, error, has_secrets=bool(kind.secret)))
                )
    if not kind.cls.chunk:
        return runs
    chunks = (runs[first : first + kind.chunk] for first in range(0, len(runs), kind.chunk))
    return [Context(members[0].id, members[0].job, claim, members) for members in chunks]
