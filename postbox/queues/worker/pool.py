"""One pool of slots and its queues: chooses which tracks to claim from, and when."""

from __future__ import annotations

import math
from itertools import takewhile
from time import monotonic
from typing import TYPE_CHECKING

import anyio
import asyncpg

from postbox.queues.context import Claim, charge_again_if_late
from postbox.queues.errors import DatabaseAway
from postbox.queues.options import Group
from postbox.queues.worker.alarm import Alarm
from postbox.queues.worker.balance import Balancer
from postbox.queues.worker.calls import call_for
from postbox.queues.worker.claims import calls_from
from postbox.queues.worker.slots import Slots
from postbox.queues.worker.tracks import Lane, Position, Share, Track, next_due

if TYPE_CHECKING:
    from postbox.queues.worker.worker import Worker

BRIEF = 1.1  # seconds
MOST_TRACKS = 32  # in one claim
CLAIM_BYTES = (
    2**19
)  # PostgreSQL copies a claim's arguments many times, which is cheap while they fit the CPU's cache


class Pool:
    slots: Slots

    def __init__(self, worker: Worker, group: Group) -> None:
        self.worker = worker
        self.group = group
        self.alarm = Alarm()
        self.tracks: dict[tuple[int, int], Track] = {}
        self.lanes: dict[tuple[str, str], Lane] = {}
        self.shares = {
            queue: Share(queue, rank if group.balance == "strict" else 0, 0)
            for rank, queue in enumerate(group.queues)
        }
        self.balancer = Balancer(self)
        self.hot = False
        """Jobs come so fast that polling is cheaper than being notified."""
        self.claimed = 0
        self._most_calls = math.inf

    @property
    def size(self) -> int:
        return self.balancer.size

    @property
    def held(self) -> int:
        return sum(share.held for share in self.shares.values())

    def track(
        self, queue: str, name: str, key: tuple[int, int], position: Position
    ) -> Track | None:
        """None if this pool does not run such jobs."""
        if key not in self.tracks:
            if not (lane := self.lanes.get((queue, name)) or self._new_lane(queue, name)):
                return None
            self.tracks[key] = Track(key, lane, position, position)
        return self.tracks[key]

    def served_tracks(self) -> list[Track]:
        return [
            track
            for track in self.tracks.values()
            if track.lane.share.queue not in self.worker.paused
        ]

    def release(self, limits: set[str]) -> None:
        """Jobs under these limits have ended, which may have freed slots of theirs."""
        gates, now = self.worker.box.limits.gates, monotonic()
        limits = {name for name in limits if "concurrency" in gates[name].rule}
        for name in limits:
            if gates[name].lacks_slot:
                gates[name].close(0)
        for track in self.tracks.values():
            if track.keyed and limits.intersection(track.lane.kind.limits):
                track.due = track.told_at = now

    def expects_work(self) -> bool:
        """Whether due jobs are held back only by a brief pause of this process's own."""
        gates, now = self.worker.box.limits.gates, monotonic()
        for track in self.served_tracks():
            if track.keyed and track.due < now + BRIEF and track.round_due < now + BRIEF:
                return True
            closed = [
                gates[name] for name in track.lane.kind.limits if gates[name].closed_until > now
            ]
            if track.due <= now and all(gate.opens_at < now + BRIEF for gate in closed):
                return True
        return False

    async def run(self) -> None:
        while True:
            tracks, calls, wait = self._choose()
            if not tracks:
                await self.alarm.sleep(wait)
                continue
            try:
                if tracks[0].plain:
                    await self._claim_plain(calls, tracks)
                else:
                    await self._claim_limited(calls, tracks[0])
            except (DatabaseAway, asyncpg.PostgresError) as error:
                self.worker.report(error)
                if isinstance(error, asyncpg.ProgramLimitExceededError):  # over 1 GB of arguments
                    self._most_calls = max(1, calls // 4)
                await anyio.sleep(0.25)

    def _new_lane(self, queue: str, name: str) -> Lane | None:
        box = self.worker.box
        kind = box.registry.by_any_name.get(name)
        if (
            queue not in self.shares
            or kind is None
            or kind.cls.remote
            or name in self.worker.missing
        ):
            return None
        policy = box.registry.policy(kind, queue, self.group.defaults)
        call = call_for(kind, [charge_again_if_late] * bool(kind.limits) + list(box.middleware))
        lane = Lane(
            name,
            kind,
            self.shares[queue],
            policy,
            call,
            policy.timeout or math.inf,
            self.slots.watch,
        )
        self.lanes[queue, name] = lane
        return lane

    def _choose(self) -> tuple[list[Track], int, float]:
        """The tracks for the next claim and its size; or none, and how long to wait."""
        worker, now = self.worker, monotonic()
        free = int(min(self.size - self.held, worker.room(), self._most_calls))
        if free <= 0 or not self.tracks:
            return [], 0, math.inf
        served = self.served_tracks()
        due = sorted((track for track in served if track.due <= now), key=Track.urgency)
        wake = min((track.due for track in served if track.due > now), default=math.inf)
        for place, track in enumerate(due):
            calls = min(free, track.lane.share.free, worker.suspects.room(track.crashes, self.size))
            if track.lane.kind.cls.process:
                calls = min(calls, worker.room_in_children(track.lane.kind))
            for name in track.lane.kind.limits:
                gate = worker.box.limits.gates[name]
                if calls > 0 and not (calls := gate.room(calls)):
                    wake = min(wake, gate.closed_until)
            if calls <= 0:
                continue
            return _claimable_together(due[place : place + MOST_TRACKS], calls) or [track], calls, 0
        return [], 0, wake - now

    async def _claim_plain(self, calls: int, tracks: list[Track]) -> None:
        began = monotonic()
        with self.worker.claiming(calls):
            rows = await self.worker.claimant.plain(calls, tracks)
        for row in rows:
            track = tracks[row["track"] - 1]
            self._start(track, row)
            track.move(row, row, began, lingers=self.hot)

    async def _claim_limited(self, calls: int, track: Track) -> None:
        worker, kind, began = self.worker, track.lane.kind, monotonic()
        gates = {name: worker.box.limits.gates[name] for name in kind.limits}
        keyed = [name for name, gate in gates.items() if gate.per_key]
        shared = [name for name in gates if name not in keyed]
        if keyed and not track.keyed:
            await worker.claimant.add_keys(track)
            track.due = math.inf
            worker.surveyor.hurry()
            return
        wait = 0 if worker.options.until_empty or track.crashes else kind.chunk_wait
        with worker.claiming(calls, alone=track.crashes > 0):
            *taken, rest = await worker.claimant.limited(calls, track, wait, shared, keyed)
        made = sum(self._start(track, row) for row in taken)
        if refuser := rest["refused_by"]:
            opens_in = next_due(rest) - monotonic()
            gates[refuser].close(opens_in, look_after=worker.poll)
            if worker.released_at > began and rest["next_at"] is None:
                gates[refuser].close(0)
        elif keyed:
            track.move_by_key(rest, began)
        else:
            track.move(taken[0] if taken else rest, rest, began, lingers=self.hot)
        for gate in gates.values() if made else ():
            await gate.count(made)

    def _start(self, track: Track, row: asyncpg.Record) -> int:
        if not row["ids"]:
            return 0
        worker, lane = self.worker, track.lane
        claim = Claim(
            worker.box,
            lane.share.queue,
            lane.policy,
            worker.claimant.process,
            row["started_at"],
            asked_at=worker.box.links.claims.sent_at,
            lane=lane,
        )
        calls = calls_from(row, claim, worker.recorder)
        self._most_calls = max(1, CLAIM_BYTES * len(calls) // len(row["args"]))
        lane.share.held += len(calls)
        lane.counts.started += len(row["ids"])
        lane.counts.wait_seconds += row["waited"]
        self.claimed += len(row["ids"])
        track.fruitful_at = monotonic()
        self.slots.start(calls)
        worker.started(calls, track)
        return len(calls)


def _claimable_together(tracks: list[Track], calls: int) -> list[Track]:
    """Later tracks may fill what the first leaves, as far as the same bounds hold for them."""

    def fits(track: Track) -> bool:
        if track.lane.kind.cls.process and track.lane is not tracks[0].lane:
            return False
        return track.plain and track.lane.share.free >= calls

    return list(takewhile(fits, tracks))
