"""What a chaos run did and saw. All times are on this machine's monotonic clock."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

OUTAGES = ("crash", "stall", "cut", "failover", "lossy_failover", "read_only", "connections")
IN_CHILDREN = ("ChildEffect", "ChildOverrun")


class Fault(NamedTuple):
    kind: str
    pid: int | None
    began: float
    ended: float


class Run(NamedTuple):
    start: float
    end: float
    pid: int  # of its worker
    how: str  # end, abort, lost with its worker, or killed in a child


@dataclass
class Evidence:
    folder: Path
    accepted: set = field(default_factory=set)  # serial numbers
    rolled_back: set = field(default_factory=set)
    flows: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    clock_steps: list = field(default_factory=list)  # when
    stalls: list = field(default_factory=list)  # when an open transaction had held up work
    exits: dict = field(default_factory=dict)

    def runs(self):
        """By the job's serial number, the earliest first."""
        runs = defaultdict(list)
        for log in self.folder.glob("*.log"):
            pid = int(log.stem)
            unended = {}
            for line in log.read_text().rpartition("\n")[0].splitlines():
                event, name, serial, began, at = line.split()
                if event in ("start", "beat"):
                    unended[name, serial, began] = float(at)
                else:
                    unended.pop((name, serial, began), None)
                    runs[int(serial)].append(Run(float(began), float(at), pid, event))
            for (name, serial, began), last_seen in unended.items():
                if name in IN_CHILDREN:
                    run = Run(float(began), last_seen, pid, "killed")
                else:
                    run = Run(float(began), self.exits.get(pid, math.inf), pid, "lost")
                runs[int(serial)].append(run)
        for history in runs.values():
            history.sort()
        return runs

    def during(self, kind, since, until):
        """The faults of this kind that overlap that time."""
        return [
            fault
            for fault in self.faults
            if fault.kind == kind and fault.began <= until and since <= fault.ended
        ]

    def may_overlap(self, run):
        """Its worker was frozen since its claim, or a failover may have lost that claim."""
        freezes = self.during("freeze", run.start - 0.1, run.end)
        if any(fault.pid == run.pid for fault in freezes):
            return True
        return bool(self.during("lossy_failover", run.start - 0.1, run.start))

    def clock_stepped(self, since, until):
        """Each start of a server is a small step too."""
        if any(self.during(kind, since, until) for kind in ("crash", "failover", "lossy_failover")):
            return True
        return any(since <= at <= until for at in self.clock_steps)

    def downtime(self, since, until):
        return sum(
            max(0, min(until, fault.ended + 3) - max(since, fault.began))
            for fault in self.faults
            if fault.kind in OUTAGES
        )
