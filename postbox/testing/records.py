"""Reads back what has been dispatched, and says whether it matches what a test expects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import msgspec

from postbox.database import Queries
from postbox.queues.box import Postbox
from postbox.queues.definition.storable import encode_other
from postbox.queues.flows import Flow
from postbox.queues.job import Job

sql = Queries(__file__)
Pattern: TypeAlias = Job | type[Job] | Flow
"""A job matches by its arguments, a class any of its jobs, and a flow by its members."""


@dataclass
class Stored:
    name: str
    args_text: str

    @property
    def args(self) -> dict[str, Any]:
        return msgspec.json.decode(self.args_text)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.args.items())})"


@dataclass
class Dispatched(Stored):
    id: int
    queue: str
    state: str
    attempts: int
    error: str | None
    priority: int
    tags: list[str]
    flow: int | None
    step: int | None
    result: Any
    delay: float | None  # in seconds, until it has started


@dataclass
class DispatchedFlow:
    id: int
    parent: int | None
    step: int | None
    kind: str
    name: str | None
    allow_failures: bool
    callbacks: dict[str, Stored]  # those that have not been queued
    called_back: list[Dispatched] = field(default_factory=list)
    members: list[Dispatched | DispatchedFlow] = field(default_factory=list)

    def __str__(self) -> str:
        callbacks = [f"{which}={job}" for which, job in self.callbacks.items()]
        return f"{self.kind}({', '.join([*map(str, self.members), *callbacks])})"


Records = tuple[list[Dispatched], list[DispatchedFlow]]


async def read(box: Postbox) -> Records:
    async with box.db.acquire() as connection, connection.transaction(isolation="repeatable_read"):
        job_rows = await connection.fetch(sql.jobs)
        flow_rows = await connection.fetch(sql.flows)
    return from_rows(job_rows, flow_rows)


def from_rows(job_rows: Sequence[Any], flow_rows: Sequence[Any]) -> Records:
    jobs = [
        Dispatched(**{**row, "result": msgspec.json.decode(row["result"] or "null")})
        for row in job_rows
    ]
    flows = {
        row["id"]: DispatchedFlow(**{**row, "callbacks": _callbacks(row["callbacks"])})
        for row in flow_rows
    }
    for job in jobs:
        if job.flow in flows:
            is_callback = (job.step or 0) < 0
            if is_callback:
                flows[job.flow].called_back.append(job)
            else:
                flows[job.flow].members.append(job)
    for flow in flows.values():
        if flow.parent:
            flows[flow.parent].members.append(flow)
    for flow in flows.values():
        flow.members.sort(key=lambda member: (member.step, member.id))
    return jobs, list(flows.values())


def matches(pattern: Pattern, found: Stored | DispatchedFlow) -> bool:
    if isinstance(pattern, Flow):
        return isinstance(found, DispatchedFlow) and _flow_matches(pattern, found)
    spec = pattern.__jobspec__
    if not isinstance(found, Stored) or found.name not in (spec.name, *spec.former_names):
        return False
    if isinstance(pattern, type):
        return True
    # Through JSON on both sides, which is how a handler would get them.
    decode = spec.decoder.decode
    expected = msgspec.json.encode(pattern, enc_hook=encode_other)
    return bool(decode(found.args_text) == decode(expected))


def describe(pattern: Pattern) -> str:
    if isinstance(pattern, Flow):
        callbacks = [f"{which}={job!r}" for which, job in pattern.callbacks.items()]
        return f"{pattern.kind}({', '.join([*map(describe, pattern.members), *callbacks])})"
    return pattern.__name__ if isinstance(pattern, type) else repr(pattern)


def _callbacks(stored: str) -> dict[str, Stored]:
    return {
        which: Stored(its["route"]["name"], its["args"])
        for which, its in msgspec.json.decode(stored).items()
    }


def _flow_matches(pattern: Flow, flow: DispatchedFlow) -> bool:
    """Callbacks, a name and allow_failures count only where the pattern has them."""
    if (pattern.kind, len(pattern.members)) != (flow.kind, len(flow.members)):
        return False
    if pattern.name not in (None, flow.name) or pattern.allow_failures > flow.allow_failures:
        return False
    for which, job in pattern.callbacks.items():
        candidates = [flow.callbacks[which]] if which in flow.callbacks else flow.called_back
        if not any(matches(job, candidate) for candidate in candidates):
            return False
    if flow.kind == "chain":
        return all(map(matches, pattern.members, flow.members))
    left = list(flow.members)
    # The particular ones first.
    for member in sorted(pattern.members, key=lambda member: isinstance(member, type)):
        found = next((candidate for candidate in left if matches(member, candidate)), None)
        if found is None:
            return False
        left.remove(found)
    return True
