"""What a pool remembers of the claim index, so as not to poll empty lanes or read dead rows."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from postbox.queues.worker.lanes import Lane

Position = tuple[datetime, int]  # a job's ready_at and id
TrackKey = tuple[int, int]  # the lane's number and the priority
Claimed = Mapping[str, Any]  # a row of the type postbox.claimed

LINGER = 0.1  # seconds for which a track that ran dry is asked again, while jobs pour in
LINGER_POLL = 0.002
REST_AFTER_EMPTY_ROUND = 20  # times as long as the round took
REST_FOR_RIVAL = 3  # times as long as the claim took


@dataclass(slots=True, eq=False)
class Track:
    """One priority of one lane. Times that are floats are on this process's clock."""

    key: TrackKey
    lane: Lane
    position: Position  # claims read from here
    head: Position  # its oldest unclaimed job, as far as is known
    keyed: bool = False
    crashes: int = 0
    due: float = math.inf
    woken_at: float = 0  # by a hint or a survey
    last_claimed_at: float = 0
    ticket: int = 0  # of its valid entry in the line

    # A keyed track is read in rounds, in which its keys take turns.
    after_key: str = ""
    round_began: float = 0
    round_due: float = math.inf
    rests_until: float = 0

    @property
    def plain(self) -> bool:
        """Whether one claim can take from it along with other tracks."""
        return not self.lane.spec.limits and self.lane.spec.chunk == 1 and not self.crashes

    @property
    def urgency(self) -> tuple[int, int, int]:
        """The least goes first, and among equals the one with the oldest job."""
        return -self.crashes, self.lane.slots.rank, -self.key[1]

    def wake(self, position: Position, due: float, now: float) -> None:
        self.position = min(self.position, position)
        self.due = min(self.due, max(due, self.rests_until))
        self.woken_at = now

    def follow_claim(self, claimed: Claimed, began: float, now: float, *, lingers: bool) -> None:
        """Keeps wake-ups that arrived during the claim, which may have missed their jobs."""
        if claimed["next_id"] is not None:
            self.head = (claimed["next_at"], claimed["next_id"])
        if self.woken_at >= began:
            return
        self.due = next_due(claimed, now)
        if lingers and now - self.last_claimed_at < LINGER:
            self.due = min(self.due, now + LINGER_POLL)
        if claimed["ids"]:
            self.position = (claimed["last_at"], claimed["ids"][-1])

    def follow_keyed_claim(
        self, rest: Claimed, began: float, now: float, *, gave_way: bool
    ) -> None:
        """`gave_way` says that it left slots free because another track has older jobs."""
        if not self.after_key:
            self.round_began = began
            self.round_due = math.inf
        self.round_due = min(self.round_due, next_due(rest, now))
        self.after_key = rest["next_key"] or ""
        was_in_vain = max(self.last_claimed_at, self.woken_at) < self.round_began
        if not self.after_key and was_in_vain:
            self.rests_until = now + REST_AFTER_EMPTY_ROUND * (now - self.round_began)
            self.due = max(self.round_due, self.rests_until)
        elif gave_way:
            self.rests_until = now + REST_FOR_RIVAL * (now - began)
            self.due = self.rests_until


def next_due(claimed: Claimed, now: float) -> float:
    """When a claim says that there is work again, on this process's clock."""
    if claimed["next_at"] is None:
        return math.inf
    wait: timedelta = claimed["next_at"] - claimed["started_at"]
    return now + wait.total_seconds()


class TrackLine:
    """A pool's tracks, of which it gives the due ones in order without looking at the rest."""

    def __init__(self) -> None:
        self.by_key: dict[TrackKey, Track] = {}
        self._due: list[tuple[tuple[int, int, int], Position, int, Track]] = []
        self._later: list[tuple[float, int, Track]] = []
        self._tickets = count(1)

    def __iter__(self) -> Iterator[Track]:
        return iter(self.by_key.values())

    @property
    def next_due(self) -> float:
        """Of the tracks that were not due at the last `pop`. It may be too early."""
        return self._later[0][0] if self._later else math.inf

    def put(self, track: Track, now: float) -> None:
        """Puts it in line, or moves it to where it now belongs."""
        track.ticket = next(self._tickets)
        if track.due <= now:
            heapq.heappush(self._due, (track.urgency, track.head, track.ticket, track))
        elif track.due < math.inf:
            heapq.heappush(self._later, (track.due, track.ticket, track))

    def pop(self, now: float) -> Track | None:
        """Takes the most urgent due track out of the line, until it is `put` again."""
        while self._later and self._later[0][0] <= now:
            _, ticket, track = heapq.heappop(self._later)
            if track.ticket == ticket:
                self.put(track, now)
        while self._due:
            _, _, ticket, track = heapq.heappop(self._due)
            if track.ticket == ticket and self.by_key.get(track.key) is track:
                return track
        return None

    def line_up_afresh(self, now: float) -> None:
        self._due.clear()
        self._later.clear()
        for track in self:
            self.put(track, now)
