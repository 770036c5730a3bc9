"""One pool of slots and its queues: chooses which tracks to claim from, and when."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from time import monotonic
from typing import NamedTuple

import anyio
import asyncpg

from postbox.queues.context import Context
from postbox.queues.limits.gates import Gate
from postbox.queues.options import Group, WorkOptions
from postbox.queues.runtime.alarm import Alarm
from postbox.queues.worker.admission import Admission
from postbox.queues.worker.balance import Balancer
from postbox.queues.worker.claims import Claimant, LimitedRequest
from postbox.queues.worker.lanes import Lane, Lanes, QueueSlots
from postbox.queues.worker.lookahead import Lookahead
from postbox.queues.worker.recorder import Recorder
from postbox.queues.worker.slots import CLEANUP, Slots
from postbox.queues.worker.status import TROUBLE, DatabaseStatus
from postbox.queues.worker.tracks import Claimed, Position, Track, TrackKey, TrackLine, next_due

HOT_RATE = 2_000  # jobs a second
SHORT_PAUSE = 1.1  # seconds
FEWEST_TRACKS = 16  # that a claim may name
MOST_TRACKS = 1024
# PostgreSQL copies a claim's arguments many times, which is cheap while they fit the CPU's cache.
CLAIM_BYTES = 2**19


@dataclass(frozen=True)
class SharedParts:
    """What all of a worker's pools use."""

    options: WorkOptions
    poll: float
    lanes: Lanes
    claimant: Claimant
    admission: Admission
    recorder: Recorder
    gates: dict[str, Gate]
    status: DatabaseStatus
    claimed: Callable[[list[Context], Track], None]
    survey_soon: Callable[[], None]
    stuck: Callable[[], None]


class Choice(NamedTuple):
    tracks: list[Track]
    calls: int
    is_ahead: bool = False  # of the free slots
    rival_since: datetime | None = None  # when the next plain track's oldest job fell due


class SlotPool:
    def __init__(self, group: Group, parts: SharedParts) -> None:
        self.group = group
        self.alarm = Alarm()
        self.tracks = TrackLine()
        self.queues = {
            queue: QueueSlots(queue, rank if group.balance == "strict" else 0)
            for rank, queue in enumerate(group.queues)
        }
        self.balancer = Balancer(group, self.queues, self.alarm.ring)
        self.slots = Slots(parts.recorder, freed=self._wake, stuck=parts.stuck)
        self.is_hot = False
        """Jobs come so fast that polling is cheaper than being notified."""
        self.claimed = 0
        self._parts = parts
        self._queue_set = frozenset(self.queues.values())
        self._lanes: dict[tuple[str, str], Lane | None] = {}
        self._ahead = Lookahead(parts.recorder.put_back)
        self._most_calls = math.inf
        self._most_tracks = FEWEST_TRACKS
        self._released_at = 0.0
        self._is_waking = False

    @property
    def size(self) -> int:
        return self.balancer.size

    @property
    def held(self) -> int:
        return self.slots.held + self._ahead.count

    @property
    def has_jobs_ahead(self) -> bool:
        return self._ahead.count > 0

    def __iter__(self) -> Iterator[Context]:
        yield from self._ahead
        yield from self.slots

    def track(self, queue: str, name: str, key: TrackKey, position: Position) -> Track | None:
        """None if this pool does not run such jobs."""
        if key in self.tracks.by_key:
            return self.tracks.by_key[key]
        if (queue, name) not in self._lanes:
            self._lanes[queue, name] = self._parts.lanes.make(
                name, self.queues[queue], self.group.defaults, self.slots.watch_deadline
            )
        lane = self._lanes[queue, name]
        if lane is None:
            return None
        self.tracks.by_key[key] = Track(key, lane, position, position)
        return self.tracks.by_key[key]

    def served_tracks(self) -> list[Track]:
        paused = self._parts.admission.paused
        return [track for track in self.tracks if track.lane.slots.queue not in paused]

    def follow_rate(self, jobs_a_second: float) -> None:
        self.is_hot = jobs_a_second > HOT_RATE
        may_claim_ahead = (
            self.is_hot
            and self.size > 1
            and not self.balancer.has_caps
            and not self._parts.options.max_jobs
        )
        self._ahead.follow_rate(jobs_a_second if may_claim_ahead else 0, self.size)

    def note_freed_slots(self, limits: set[str]) -> None:
        """Jobs under these limits of concurrency have ended."""
        now = monotonic()
        self._released_at = now
        for track in self.tracks:
            if track.keyed and limits.intersection(track.lane.spec.limits):
                track.due = now
                track.woken_at = now
                self.tracks.put(track, now)
                self.alarm.ring()

    def interrupt(
        self, reason: str, chosen: Callable[[Context], bool], cleanup: float = CLEANUP
    ) -> None:
        if any(map(chosen, self._ahead)):
            self._ahead.give_back()
        self.slots.interrupt(reason, chosen, cleanup)

    def give_back_unstarted(self) -> None:
        self._ahead.give_back()

    def expects_work(self) -> bool:
        """Whether due jobs are held back only by a short pause of this process's own."""
        now = monotonic()
        soon = now + SHORT_PAUSE
        for track in self.served_tracks():
            if track.keyed and track.due < soon and track.round_due < soon:
                return True
            gates = [self._parts.gates[name] for name in track.lane.spec.limits]
            closed = [gate for gate in gates if gate.closed_until > now]
            if track.due <= now and all(gate.opens_at < soon for gate in closed):
                return True
        return False

    async def run(self) -> None:
        while True:
            choice, wake_at = self._choose()
            if not choice:
                await self.alarm.sleep(wake_at - monotonic())
                continue
            try:
                if choice.tracks[0].plain:
                    await self._claim_plain(choice)
                else:
                    await self._claim_limited(choice)
            except TROUBLE as error:
                self._parts.status.report(error)
                if isinstance(error, asyncpg.ProgramLimitExceededError):  # over 1 GB of arguments
                    self._most_calls = max(1, choice.calls // 4)
                await anyio.sleep(0.25)
            now = monotonic()
            for track in choice.tracks:
                self.tracks.put(track, now)

    def _start_claimed(self) -> None:
        """Gives free slots to the jobs that were claimed ahead."""
        if not self._ahead.count:
            return
        if not self._parts.admission.may_start(self._queue_set):
            self._parts.admission.call_on_change(self._wake)
            return
        while self._ahead.count and self.slots.held < self.size:
            self.slots.start(self._ahead.take(self.size - self.slots.held))

    def _wake(self) -> None:
        if not self._ahead.count:
            self.alarm.ring()
        elif not self._is_waking:  # once for all the slots that this turn of the loop frees
            self._is_waking = True
            asyncio.get_running_loop().call_soon(self._start_and_refill)

    def _start_and_refill(self) -> None:
        self._is_waking = False
        self._start_claimed()
        if self._ahead.room or not self._ahead.count:
            self.alarm.ring()

    def _choose(self) -> tuple[Choice | None, float]:
        """The next claim, or else when to think again. Its tracks leave the line."""
        admission = self._parts.admission
        free = self.size - self.slots.held
        if not self._ahead.room and (self._ahead.count or free <= 0):
            return None, math.inf
        if not admission.may_start(self._queue_set):
            admission.call_on_change(self._wake)
            if not self._ahead.room:
                return None, math.inf
            free = 0
        if self._ahead.count:
            free = 0

        now = monotonic()
        choice = None
        wake_at = math.inf
        passed_over = []
        while track := self.tracks.pop(now):
            is_ahead = self._ahead.room > 0 and _suits_lookahead(track)
            wanted = free + self._ahead.room if is_ahead else min(free, track.lane.slots.free)
            calls, opens_at = admission.room(
                track, int(min(wanted, self._most_calls)), self.size, is_ahead=is_ahead
            )
            if calls > 0:
                choice = self._complete(Choice([track], calls, is_ahead), now)
                break
            wake_at = min(wake_at, opens_at)
            passed_over.append(track)
            if free <= 0:  # it is next, so nothing may be claimed ahead of it
                break
        for track in passed_over:
            self.tracks.put(track, now)
        if passed_over:
            admission.call_on_change(self._wake)
        return choice, min(wake_at, self.tracks.next_due)

    def _complete(self, choice: Choice, now: float) -> Choice:
        """Adds the tracks that may fill what the first leaves, or notes a keyed track's rival."""
        first = choice.tracks[0]
        while track := self.tracks.pop(now):
            if not first.plain or not self._may_join(choice, track):
                self.tracks.put(track, now)
                break
            choice.tracks.append(track)
        if first.keyed and track and track.plain and track.urgency == first.urgency:
            return choice._replace(rival_since=track.head[0])
        return choice

    def _may_join(self, choice: Choice, track: Track) -> bool:
        lane = track.lane
        if len(choice.tracks) >= self._most_tracks or not track.plain:
            return False
        if lane.spec.cls.process and lane is not choice.tracks[0].lane:
            return False
        if self._parts.recorder.held_up(lane):
            return False
        return _suits_lookahead(track) if choice.is_ahead else lane.slots.free >= choice.calls

    async def _claim_plain(self, choice: Choice) -> None:
        began = monotonic()
        with self._parts.admission.claiming(choice.calls):
            rows = await self._parts.claimant.claim_plain(choice.calls, choice.tracks)
        now = monotonic()
        for row in rows:
            track = choice.tracks[row["track"] - 1]
            self._start(track, row, now, choice.is_ahead)
            track.follow_claim(row, began, now, lingers=self.is_hot)
        self._most_tracks = min(max(FEWEST_TRACKS, 2 * len(rows)), MOST_TRACKS)
        self._start_claimed()

    async def _claim_limited(self, choice: Choice) -> None:
        parts = self._parts
        (track,) = choice.tracks
        spec = track.lane.spec
        keyed = [name for name in spec.limits if parts.gates[name].per_key]
        if keyed and not track.keyed:
            await parts.claimant.add_keys(track)
            track.due = math.inf
            parts.survey_soon()
            return
        shared = [name for name in spec.limits if name not in keyed]
        wait = 0 if parts.options.until_empty or track.crashes else spec.chunk_wait
        request = LimitedRequest(choice.calls, wait, shared, keyed, choice.rival_since)
        began = monotonic()
        with parts.admission.claiming(choice.calls, suspect=track.crashes > 0):
            rows = await parts.claimant.claim_limited(track, request)
        now = monotonic()
        made = sum([self._start(track, row, now) for row in rows])

        last = rows[-1]
        if last["refused_by"]:
            gate = parts.gates[last["refused_by"]]
            gate.close(next_due(last, now) - now, look_after=parts.poll)
            if self._released_at > began and last["next_at"] is None:
                gate.reopen()
        elif keyed:
            if made:
                track.head = (min(row["first_at"] for row in rows if row["ids"]), 0)
            gave_way = choice.rival_since is not None and made < choice.calls
            track.follow_keyed_claim(last, began, now, gave_way=gave_way)
        else:
            track.follow_claim(last, began, now, lingers=self.is_hot)
        if made:
            for name in spec.limits:
                await parts.gates[name].count(made)

    def _start(self, track: Track, row: Claimed, now: float, is_ahead: bool = False) -> int:
        """Returns the number of calls."""
        ids = row["ids"]
        if not ids:
            return 0
        lane = track.lane
        calls = self._parts.claimant.calls_from(row, lane)
        self._most_calls = max(1, CLAIM_BYTES * len(calls) // len(row["args"]))
        lane.counts.started += len(ids)
        lane.counts.wait_seconds += row["waited"]
        self.claimed += len(ids)
        track.last_claimed_at = now
        made = len(calls)
        if is_ahead:
            self._ahead.add(calls)
        else:
            self.slots.start(calls)
        self._parts.claimed(calls, track)
        return made


def _suits_lookahead(track: Track) -> bool:
    """A limit would be charged too early, and a long job would keep others from a free worker."""
    return track.plain and track.lane.is_brief
