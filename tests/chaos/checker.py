"""Judges a chaos run by what its handlers logged and by the public view. It shares no logic with the engine."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tests.chaos.jobs import AT_ONCE, RATE

RECOVERY = 15
ORDER = [
    ("a", "b"),
    ("a", "c"),
    ("c", "d"),
    ("b", "then"),
    ("d", "then"),
    ("d", "finally"),
    ("then", "e"),
    ("finally", "e"),
]


class Fault(NamedTuple):
    kind: str
    pid: int
    began: float
    ended: float


class Run(NamedTuple):
    start: float
    end: float
    pid: int
    how: str  # end, abort, or lost with its process


@dataclass
class Evidence:
    folder: Path
    accepted: set = field(default_factory=set)
    flows: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    exits: dict = field(default_factory=dict)

    def runs(self):
        """By job name, and then by id."""
        runs = defaultdict(lambda: defaultdict(list))
        for log in self.folder.glob("*.log"):
            pid, started = int(log.stem), {}
            for line in log.read_text().rpartition("\n")[0].splitlines():
                event, name, job, at = line.split()
                if event == "start":
                    started[name, job] = float(at)
                else:
                    runs[name][int(job)].append(
                        Run(started.pop((name, job)), float(at), pid, event)
                    )
            for (name, job), at in started.items():
                runs[name][int(job)].append(Run(at, self.exits.get(pid, math.inf), pid, "lost"))
        return runs

    def was_frozen(self, run):
        """During the run, or between its claim and its start."""
        freezes = (
            fault for fault in self.faults if fault.kind == "freeze" and fault.pid == run.pid
        )
        return any(fault.began <= run.end and run.start <= fault.ended + 0.1 for fault in freezes)

    def downtime(self, since, until):
        outages = (fault for fault in self.faults if fault.kind in ("crash", "stall", "cut"))
        return sum(
            max(0, min(until, fault.ended + 3) - max(since, fault.began)) for fault in outages
        )


async def objections(evidence, db):
    """Each begins with the number of the promise that was broken."""
    runs, found = evidence.runs(), []
    jobs = {
        job["id"]: job
        for job in await db.fetch(
            "select id, name, state, attempts, error, wait_reason from postbox.jobs"
        )
    }

    found += [f"1: job {job} was accepted and is gone" for job in evidence.accepted - jobs.keys()]
    for job in jobs.values():
        history = sorted(runs[job["name"]].get(job["id"], ()))
        found += [
            f"{objection}: {job['name']} {job['id']}, {history}"
            for objection in judge(job, history, evidence)
        ]

    effects = Counter(job for (job,) in await db.fetch("select job from effects"))
    wanted = [
        job["id"]
        for job in jobs.values()
        if job["name"] == "Effect" and job["state"] == "succeeded"
    ]
    found += [
        f"4: the effect of job {job} committed {effects[job]} times"
        for job in wanted
        if effects[job] != 1
    ]

    starts = sorted(run.start for each in runs["Rated"].values() for run in each)
    crowded = [
        first for first, later in zip(starts, starts[RATE:], strict=False) if later - first < 1
    ]
    found += [f"5: more than {RATE} calls in the second after {first}" for first in crowded[:3]]
    found += [
        f"5: {most} ran at once"
        for most in [at_once(runs["Scarce"].values(), evidence)]
        if most > AT_ONCE
    ]
    by_key = defaultdict(list)
    for job, key in await db.fetch(
        "select id, args ->> 'key' from postbox.jobs where name = 'Unique'"
    ):
        by_key[key].append(runs["Unique"][job])
    found += [
        f"1: two jobs with unique key {key} ran at once"
        for key, each in by_key.items()
        if at_once(each, evidence) > 1
    ]

    links = defaultdict(lambda: defaultdict(list))
    for job, flow, label in await db.fetch(
        "select id, (args -> 'flow')::int, args ->> 'label' from postbox.jobs where name = 'Link'"
    ):
        links[flow][label].append(job)
    for flow in evidence.flows:
        queued = {label: len(ids) for label, ids in links[flow].items()}
        if queued != dict.fromkeys(["a", "b", "c", "d", "e", "then", "finally"], 1):
            found.append(f"6: flow {flow} queued {queued}")
            continue
        for earlier, later in ORDER:
            ends = [run.end for run in runs["Link"][links[flow][earlier][0]] if run.how == "end"]
            if any(
                run.start < min(ends, default=math.inf)
                for run in runs["Link"][links[flow][later][0]]
            ):
                found.append(f"6: in flow {flow}, {later} started before {earlier} had ended")
    return found


def judge(job, history, evidence):
    if job["name"] == "Stranger":
        if "knows" not in (job["wait_reason"] or ""):
            yield "7: it does not say that nobody knows it"
        return
    if job["state"] != "succeeded":
        yield f"1: it is {job['state']} ({job['error'] or job['wait_reason']})"
    elif not any(run.how == "end" or job["name"] == "Effect" for run in history):
        yield "1: it succeeded without running to its end"
    elif job["attempts"] != 1 + (job["name"] == "Flaky"):
        yield f"2: it spent {job['attempts']} tries"
    for run, following in itertools.pairwise(history):
        if following.start < run.end and not (
            evidence.was_frozen(run) or evidence.was_frozen(following)
        ):
            yield "1: two runs overlapped"
        waited = following.start - run.end - evidence.downtime(run.end, following.start)
        if run.how == "lost" and waited > RECOVERY and job["name"] not in ("Rated", "Scarce"):
            yield f"3: it waited {waited:.1f} s after its process died"


def at_once(histories, evidence):
    runs = [run for history in histories for run in history if not evidence.was_frozen(run)]
    running = most = 0
    for _, change in sorted([(run.start, 1) for run in runs] + [(run.end, -1) for run in runs]):
        running += change
        most = max(most, running)
    return most
