"""Divides a pool's slots among its queues."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from postbox.database import Database, Queries
from postbox.queues.options import Group
from postbox.queues.worker.lanes import QueueSlots
from postbox.queues.worker.tracks import Track

sql = Queries(__file__)


class Balancer:
    def __init__(
        self, group: Group, queues: Mapping[str, QueueSlots], changed: Callable[[], None]
    ) -> None:
        self.size = group.concurrency
        self.has_caps = False
        """Whether any queue may use fewer slots than the pool has."""
        self._group = group
        self._queues = list(queues.values())
        self._changed = changed
        self._ceilings: Mapping[str, int] = {}
        self.resize({})

    @property
    def follows_work(self) -> bool:
        return self._group.balance == "auto" and len(self._queues) > 1

    def resize(self, by_operator: Mapping[str, int]) -> None:
        """An operator's number is a ceiling for its queue, or the size of that queue's own pool."""
        group = self._group
        count = len(self._queues)
        self._ceilings = by_operator
        if count == 1:
            self.size = by_operator.get(group.queues[0], group.concurrency)
        if count > 1 and group.balance in ("simple", "auto"):
            least = 1 if group.balance == "simple" else 0
            self._set_caps([max(cap, least) for cap in split(group, self.size, [0] * count)])
        else:
            self._set_caps([group.maximum or self.size] * count)

    async def follow_work(self, db: Database, tracks: Sequence[Track]) -> None:
        """Moves the caps one step toward the queues with the most work."""
        known = [track.lane.mean_seconds for track in tracks if track.lane.mean_seconds is not None]
        by_time = self._group.strategy == "time" and bool(known)
        usual = max(sum(known) / len(known), 1e-6) if by_time else 1
        work = {queue: queue.held * usual for queue in self._queues}
        if tracks:
            rows = await db.fetch(sql.backlog, *zip(*(track.key for track in tracks), strict=True))
            for track, (waiting,) in zip(tracks, rows, strict=True):
                own = track.lane.mean_seconds if by_time else None
                work[track.lane.slots] += waiting * (own or usual)
        caps = [queue.cap for queue in self._queues]
        wanted = split(self._group, self.size, list(work.values()))
        self._set_caps(shifted(self._group, caps, wanted))

    def _set_caps(self, caps: list[int]) -> None:
        for queue, cap in zip(self._queues, caps, strict=True):
            queue.cap = min(cap, self._ceilings.get(queue.queue, cap))
        self.has_caps = any(queue.cap < self.size for queue in self._queues)
        self._changed()


def split(group: Group, slots: int, weights: Sequence[float]) -> list[int]:
    """Each queue's minimum, then slot by slot to the one with the most weight for what it has."""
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
