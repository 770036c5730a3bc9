"""One pool of slots and its queues: chooses which tracks to claim from, and when."""

from __future__ import annotations

import logging
import math
from datetime import datetime, timedelta
from itertools import takewhile
from time import monotonic
from typing import TYPE_CHECKING

import anyio
import asyncpg

from postbox.database import Queries
from postbox.queues.calls import call_for
from postbox.queues.context import Claim, charge_again_if_late
from postbox.queues.errors import DatabaseAway, to_seconds
from postbox.queues.options import Group
from postbox.queues.worker import balance
from postbox.queues.worker.alarm import Alarm
from postbox.queues.worker.claims import calls_from
from postbox.queues.worker.slots import Slots
from postbox.queues.worker.tracks import Lane, Position, Share, Track

if TYPE_CHECKING:
    from postbox.queues.worker.worker import Worker

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")
LINGER = 0.1  # while jobs pour in, a track that ran dry is asked again for so long
LINGER_POLL = 0.002
BRIEF = 1.1
MOST_TRACKS = 32  # in one claim


class Pool:
    slots: Slots

    def __init__(self, worker: Worker, group: Group) -> None:
        self.worker = worker
        self.group = group
        self.size = group.concurrency
        self.alarm = Alarm()
        self.tracks: dict[tuple[int, int], Track] = {}
        self.lanes: dict[tuple[str, str], Lane] = {}
        self.shares = {
            queue: Share(queue, rank if group.balance == "strict" else 0, 0) for rank, queue in enumerate(group.queues)
        }
        self.hot = False
        """Jobs come so fast that polling is cheaper than being notified."""
        self.claimed = 0
        self._most_calls = math.inf
        self.resize({})

    @property
    def held(self) -> int:
        return sum(share.held for share in self.shares.values())

    def resize(self, by_operator: dict[str, int]) -> None:
        """An operator's number is the pool's size if the queue has one to itself, and else the queue's ceiling."""
        group, alone = self.group, len(self.shares) == 1
        self.size = by_operator.get(group.queues[0], group.concurrency) if alone else group.concurrency
        if group.balance in ("simple", "auto") and not alone:
            caps = [
                max(cap, group.balance == "simple") for cap in balance.split(group, self.size, [0] * len(self.shares))
            ]
        else:
            caps = [group.maximum or self.size] * len(self.shares)
        self._ceilings = by_operator
        self._set_caps(caps)

    def track(self, queue: str, name: str, key: tuple[int, int], position: Position) -> Track | None:
        """None if this pool does not run such jobs."""
        if key not in self.tracks:
            if not (lane := self.lanes.get((queue, name)) or self._new_lane(queue, name)):
                return None
            self.tracks[key] = Track(key, lane, position, position)
        return self.tracks[key]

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
        for track in self.tracks.values():
            if track.lane.share.queue in self.worker.paused:
                continue
            if track.keyed and track.due < now + BRIEF and track.round_due < now + BRIEF:
                return True
            closed = [gates[name] for name in track.lane.kind.limits if gates[name].closed_until > now]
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
                await (
                    self._claim_plain(calls, tracks) if _is_plain(tracks[0]) else self._claim_limited(calls, tracks[0])
                )
                self._most_calls *= 2
            except (DatabaseAway, asyncpg.PostgresError) as error:
                self.worker.report(error)
                if isinstance(error, asyncpg.ProgramLimitExceededError):  # over 1 GB of arguments
                    self._most_calls = max(1, calls // 4)
                await anyio.sleep(0.25)

    async def rebalance(self) -> None:
        while True:
            await anyio.sleep(max(to_seconds(self.group.cooldown, "cooldown"), 0.05))
            tracks = [track for track in self.tracks.values() if track.lane.share.queue not in self.worker.paused]
            weights = {
                share: float(share.held) * self.worker.weight(None, self.group) for share in self.shares.values()
            }
            if tracks:
                try:
                    columns = zip(*(track.key for track in tracks), strict=True)
                    rows = await self.worker.box.links.surveys.fetch(
                        sql.backlog, *columns, self.worker.surveyor.database_now()
                    )
                except DatabaseAway:
                    continue
                for track, (waiting,) in zip(tracks, rows, strict=True):
                    weights[track.lane.share] += waiting * self.worker.weight(track.lane, self.group)
            wanted = balance.split(self.group, self.size, list(weights.values()))
            self._set_caps(balance.shifted(self.group, [share.cap for share in weights], wanted))

    def _set_caps(self, caps: list[int]) -> None:
        for share, cap in zip(self.shares.values(), caps, strict=True):
            share.cap = min(cap, self._ceilings.get(share.queue, cap))
        self.alarm.ring()

    def _new_lane(self, queue: str, name: str) -> Lane | None:
        box = self.worker.box
        kind = box.registry.by_any_name.get(name)
        if queue not in self.shares or kind is None or kind.cls.remote or name in self.worker.missing:
            return None
        policy = box.registry.policy(kind, queue, self.group.defaults)
        call = call_for(kind, [charge_again_if_late] * bool(kind.limits) + list(box.middleware))
        lane = Lane(name, kind, self.shares[queue], policy, call, policy.timeout or math.inf, self.slots.watch)
        self.lanes[queue, name] = lane
        return lane

    def _choose(self) -> tuple[list[Track], int, float]:
        """The tracks for the next claim and its size; or none, and how long to wait."""
        worker, now = self.worker, monotonic()
        free = int(min(self.size - self.held, worker.room(), self._most_calls))
        if free <= 0 or not self.tracks:
            return [], 0, math.inf
        served = [track for track in self.tracks.values() if track.lane.share.queue not in worker.paused]
        due = sorted((track for track in served if track.due <= now), key=_urgency)
        wake = min((track.due for track in served if track.due > now), default=math.inf)
        for place, track in enumerate(due):
            share = track.lane.share
            calls = min(free, share.cap - share.held, worker.suspects.room(track.crashes, self.size))
            for name in track.lane.kind.limits:
                gate = worker.box.limits.gates[name]
                if calls > 0 and not (calls := gate.room(calls)):
                    wake = min(wake, gate.closed_until)
            if calls <= 0:
                continue
            # Other tracks may fill what this one leaves, as far as the same bounds hold for them.
            others = takewhile(
                lambda other: _is_plain(other) and other.lane.share.cap - other.lane.share.held >= calls,  # noqa: B023
                due[place + 1 : place + MOST_TRACKS] if _is_plain(track) else (),
            )
            return [track, *others], calls, 0
        return [], 0, wake - now

    async def _claim_plain(self, calls: int, tracks: list[Track]) -> None:
        began = monotonic()
        with self.worker.claiming(calls):
            rows = await self.worker.claimant.plain(calls, tracks)
        for row in rows:
            track = tracks[row["track"] - 1]
            self._start(track, row)
            self._move(track, row, row, began)

    async def _claim_limited(self, calls: int, track: Track) -> None:
        worker, kind, began = self.worker, track.lane.kind, monotonic()
        gates = {name: worker.box.limits.gates[name] for name in kind.limits}
        keyed = [name for name, gate in gates.items() if gate.per_key]
        if keyed and not track.keyed:
            await worker.claimant.add_keys(track)
            track.due = math.inf
            return worker.surveyor.hurry()
        wait = 0 if worker.options.until_empty or track.crashes else kind.chunk_wait
        with worker.claiming(calls, alone=track.crashes > 0):
            *taken, rest = await worker.claimant.limited(
                calls, track, wait, [n for n in gates if n not in keyed], keyed
            )
        made = sum(self._start(track, row) for row in taken)
        if refuser := rest["refused_by"]:
            opens_in = _due(rest["next_at"], rest["started_at"]) - monotonic()
            gates[refuser].close(opens_in, look_after=worker.poll)
            if worker.released_at > began and rest["next_at"] is None:
                gates[refuser].close(0)
        elif keyed:
            self._move_keyed(track, rest, began)
        else:
            self._move(track, taken[0] if taken else rest, rest, began)
        for gate in gates.values() if made else ():
            await gate.count(made)
        return None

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
        lane.share.held += len(calls)
        lane.counts.started += len(row["ids"])
        lane.counts.wait_seconds += row["waited"]
        self.claimed += len(row["ids"])
        track.fruitful_at = monotonic()
        self.slots.start(calls)
        worker.started(calls, track)
        return len(calls)

    def _move(self, track: Track, taken: asyncpg.Record, rest: asyncpg.Record, began: float) -> None:
        """News that came during the claim may be of jobs that it did not see, so that news stands."""
        due = _due(rest["next_at"], rest["started_at"])
        if self.hot and monotonic() - track.fruitful_at < LINGER:
            due = min(due, monotonic() + LINGER_POLL)
        if track.told_at < began:
            track.due = due
            if taken["ids"]:
                track.position = (taken["last_at"], taken["ids"][-1])
        if rest["next_id"] is not None:
            track.head = (rest["next_at"], rest["next_id"])

    def _move_keyed(self, track: Track, rest: asyncpg.Record, began: float) -> None:
        if not track.after_key:
            track.round_began, track.round_due = began, math.inf
        track.round_due = min(track.round_due, _due(rest["next_at"], rest["started_at"]))
        track.after_key = rest["next_key"] or ""
        track.head = (rest["started_at"] - timedelta(seconds=1), 0)  # its oldest job may be blocked for long
        if not track.after_key and max(track.fruitful_at, track.told_at) < track.round_began:
            now = monotonic()
            track.rests_until = now + 20 * (now - track.round_began)
            track.due = max(track.round_due, track.rests_until)


def _is_plain(track: Track) -> bool:
    kind = track.lane.kind
    return not kind.limits and kind.chunk == 1 and not track.crashes


def _urgency(track: Track) -> tuple[int, int, int, Position]:
    return -track.crashes, track.lane.share.rank, -track.key[1], track.head


def _due(moment: datetime | None, database_now: datetime) -> float:
    """A time of the database's, on this process's clock."""
    if moment is None:
        return math.inf
    return monotonic() + (moment - database_now).total_seconds()
