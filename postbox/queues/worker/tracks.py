"""What a pool remembers of the claim index, so that it neither polls empty lanes nor reads past dead rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from time import monotonic

import asyncpg

from postbox.queues.kinds import Kind, Policy
from postbox.queues.worker.calls import Call

Position = tuple[datetime, int]
LINGER = 0.1  # while jobs pour in, a track that ran dry is asked again for so long
LINGER_POLL = 0.002


@dataclass(slots=True, eq=False)
class Share:
    """One queue's part of a pool."""

    queue: str
    rank: int
    cap: int
    held: int = 0

    @property
    def free(self) -> int:
        return self.cap - self.held


@dataclass(slots=True)
class Counts:
    started: int = 0
    succeeded: int = 0
    retried: int = 0
    failed: int = 0
    run_seconds: float = 0
    wait_seconds: float = 0


@dataclass(slots=True, eq=False)
class Lane:
    """How this process runs the jobs of one name on one queue."""

    name: str
    kind: Kind
    share: Share
    policy: Policy
    call: Call
    timeout: float
    watch: Callable[[float], None]  # asks for a look at the deadlines by this time
    counts: Counts = field(default_factory=Counts)


@dataclass(slots=True, eq=False)
class Track:
    """One priority of one lane."""

    key: tuple[int, int]  # the lane's number and the priority
    lane: Lane
    position: Position  # claims read from here
    head: Position  # its oldest unclaimed job, as far as is known
    keyed: bool = False
    crashes: int = 0
    due: float = math.inf
    told_at: float = 0  # when a hint or a survey last had news of it
    fruitful_at: float = 0

    # A keyed track is read in rounds, in which its keys take turns.
    after_key: str = ""
    round_began: float = 0
    round_due: float = math.inf
    rests_until: float = 0

    @property
    def plain(self) -> bool:
        """Whether one claim can take from it along with other tracks."""
        return not self.lane.kind.limits and self.lane.kind.chunk == 1 and not self.crashes

    def urgency(self) -> tuple[int, int, int, Position]:
        """The least goes first."""
        return -self.crashes, self.lane.share.rank, -self.key[1], self.head

    def tell(self, position: Position, due: float, now: float) -> None:
        self.position = min(self.position, position)
        self.due = min(self.due, max(due, self.rests_until))
        self.told_at = now

    def move(
        self, taken: asyncpg.Record, rest: asyncpg.Record, began: float, *, lingers: bool
    ) -> None:
        """Follows a claim. News that came during it may be of jobs that it did not see, so that news stands."""
        due = next_due(rest)
        if lingers and monotonic() - self.fruitful_at < LINGER:
            due = min(due, monotonic() + LINGER_POLL)
        if self.told_at < began:
            self.due = due
            if taken["ids"]:
                self.position = (taken["last_at"], taken["ids"][-1])
        if rest["next_id"] is not None:
            self.head = (rest["next_at"], rest["next_id"])

    def move_by_key(self, rest: asyncpg.Record, began: float) -> None:
        """After a round that found nothing, it rests for 20 times as long as the round took."""
        if not self.after_key:
            self.round_began, self.round_due = began, math.inf
        self.round_due = min(self.round_due, next_due(rest))
        self.after_key = rest["next_key"] or ""
        self.head = (
            rest["started_at"] - timedelta(seconds=1),
            0,
        )  # its oldest job may be blocked for long
        if not self.after_key and max(self.fruitful_at, self.told_at) < self.round_began:
            now = monotonic()
            self.rests_until = now + 20 * (now - self.round_began)
            self.due = max(self.round_due, self.rests_until)


def next_due(claimed: asyncpg.Record) -> float:
    """When a claim says that there is work again, on this process's clock."""
    if claimed["next_at"] is None:
        return math.inf
    wait: timedelta = claimed["next_at"] - claimed["started_at"]
    return monotonic() + wait.total_seconds()
