"""What a pool remembers of the claim index, so that it neither polls empty lanes nor reads past dead rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from postbox.queues.calls import Call
from postbox.queues.kinds import Kind, Policy

Position = tuple[datetime, int]


@dataclass(slots=True, eq=False)
class Share:
    """One queue's part of a pool."""

    queue: str
    rank: int
    cap: int
    held: int = 0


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

    def tell(self, position: Position, due: float, now: float) -> None:
        self.position = min(self.position, position)
        self.due = min(self.due, max(due, self.rests_until))
        self.told_at = now
