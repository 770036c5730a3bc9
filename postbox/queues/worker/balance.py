"""Divides a pool's slots among its queues."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio

from postbox.database import Queries
from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.options import Group
from postbox.queues.worker.tracks import Lane

if TYPE_CHECKING:
    from postbox.queues.worker.pool import Pool

sql = Queries(__file__)


class Balancer:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._group = pool.group
        self.resize({})

    def resize(self, by_operator: dict[str, int]) -> None:
        """An operator's number is the pool's size if the queue has one to itself, and else the queue's ceiling."""
        group, queues = self._group, len(self._group.queues)
        self.size = (
            by_operator.get(group.queues[0], group.concurrency)
            if queues == 1
            else group.concurrency
        )
        self._ceilings = by_operator
        if group.balance in ("simple", "auto") and queues > 1:
            self._set_caps(
                [
                    max(cap, group.balance == "simple")
                    for cap in split(group, self.size, [0] * queues)
                ]
            )
        else:
            self._set_caps([group.maximum or self.size] * queues)

    async def run(self) -> None:
        while self._group.balance == "auto" and len(self._group.queues) > 1:
            await anyio.sleep(max(to_seconds(self._group.cooldown, "cooldown"), 0.05))
            with suppress(DatabaseAway):
                work = await self._work_by_queue()
                caps = [share.cap for share in self._pool.shares.values()]
                self._set_caps(shifted(self._group, caps, split(self._group, self.size, work)))

    async def _work_by_queue(self) -> list[float]:
        worker = self._pool.worker
        work = {share: share.held * self._weight(None) for share in self._pool.shares.values()}
        if tracks := self._pool.served_tracks():
            columns = zip(*(track.key for track in tracks), strict=True)
            rows = await worker.box.links.surveys.fetch(
                sql.backlog, *columns, worker.surveyor.database_now()
            )
            for track, (waiting,) in zip(tracks, rows, strict=True):
                work[track.lane.share] += waiting * self._weight(track.lane)
        return list(work.values())

    def _weight(self, lane: Lane | None) -> float:
        """What one job adds to its queue's claim on slots."""
        known = self._pool.worker.upkeep.run_seconds
        if self._group.strategy == "size" or not known:
            return 1
        return max(known[lane] if lane in known else sum(known.values()) / len(known), 1e-6)

    def _set_caps(self, caps: list[int]) -> None:
        for share, cap in zip(self._pool.shares.values(), caps, strict=True):
            share.cap = min(cap, self._ceilings.get(share.queue, cap))
        self._pool.alarm.ring()


def split(group: Group, slots: int, weights: Sequence[float]) -> list[int]:
    """Each queue's minimum, and then slot by slot to the queue with the most weight for what it has."""
    ceiling = group.maximum or slots
    floor = group.minimum if any(weights) else 0
    weights = weights if any(weights) else [1.0] * len(weights)
    caps = [min(floor, ceiling)] * len(weights)
    for _ in range(slots - sum(caps)):
        wanting = [n for n, cap in enumerate(caps) if cap < ceiling and weights[n]]
        if not wanting:
            break
        caps[max(wanting, key=lambda n: weights[n] / (caps[n] + 1))] += 1
    return caps


def shifted(group: Group, caps: Sequence[int], wanted: Sequence[int]) -> list[int]:
    """One step toward `wanted`."""
    if group.shift is None:
        return list(wanted)
    return [
        cap + max(-group.shift, min(group.shift, goal - cap))
        for cap, goal in zip(caps, wanted, strict=True)
    ]
