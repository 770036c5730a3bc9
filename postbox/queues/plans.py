"""Turns jobs and flows into the one statement that stores them all, whichever driver then runs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple, TypedDict

import msgspec

from postbox.database import Database, Queries
from postbox.queues.arguments import encode_lines
from postbox.queues.checks import check_int, check_name, check_names
from postbox.queues.errors import DispatchError, Duration, to_seconds
from postbox.queues.flows import MAX_NESTING, Flow, Work
from postbox.queues.job import Job, JobType
from postbox.queues.kinds import Kind

sql = Queries(__file__)
MAX_CALL_BYTES = 500 * 2**20


class Options(TypedDict, total=False):
    delay: Duration | None
    at: datetime | None
    queue: str | None
    priority: int | None
    tags: Sequence[str]


class Statement(NamedTuple):
    query: str
    params: tuple[Any, ...]
    order: Sequence[int] | None = None
    brief: bool = False  # one plain job, which waits on no lock

    async def run_on(self, db: Database) -> list[int]:
        return await db.fetchval(self.query, *self.params)  # type: ignore[no-any-return]

    def in_order(self, ids: list[int]) -> list[int]:
        """The statement's result, as one id for each thing dispatched."""
        return ids if self.order is None else [ids[place] for place in self.order]


class Plan:
    def __init__(
        self,
        delay: Duration | None = None,
        at: datetime | None = None,
        queue: str | None = None,
        priority: int | None = None,
        tags: Sequence[str] = (),
    ) -> None:
        if at is not None and (not isinstance(at, datetime) or at.utcoffset() is None):
            raise DispatchError(f"at must be a datetime with a time zone, not {at!r}")
        if at is not None and delay is not None:
            raise DispatchError("Give either delay or at, not both")
        self.delay = 0.0 if delay is None else float(to_seconds(delay, "delay", DispatchError))
        self.at = at
        self.queue = None if queue is None else check_name(queue, "queue", DispatchError)
        self.priority = (
            None if priority is None else check_int(priority, "priority", error=DispatchError)
        )
        self.tags = check_names(tags, "A tag", DispatchError) if tags else ()

    def statement(
        self, work: list[Work], *, parent: int | None = None, first_step: int | None = None
    ) -> Statement:
        """With `parent`, the work joins that flow: a batch, or from `first_step` on a chain."""
        cls = type(work[0])
        if (
            parent is None
            and isinstance(cls, JobType)
            and (len(work) == 1 or len(set(map(type, work))) == 1)
        ):
            jobs: list[Job] = work  # type: ignore[assignment]
            kind = _kind_of(cls)
            if not kind.keys and not kind.tag_fields and not kind.secret:
                priority = kind.priority if self.priority is None else self.priority
                tags = [*kind.tags, *self.tags] or None
                lines = _within_limit(encode_lines(kind, jobs))
                params = (
                    kind.name,
                    self.queue or kind.queue,
                    priority,
                    tags,
                    self.delay,
                    self.at,
                    lines,
                )
                return Statement(sql.plain, params, brief=len(jobs) == 1)

        layout = _Layout(self)
        layout.add_members(
            work,
            flow=0,
            root=None,
            depth=0,
            first_step=first_step,
            waits=False,
            nested=bool(parent),
        )
        flows_from = sum(not isinstance(item, Flow) for item in work)
        places = {False: iter(range(flows_from)), True: iter(range(flows_from, len(work)))}
        order = [next(places[isinstance(item, Flow)]) for item in work] if layout.flows else None
        return Statement(sql.planned, (layout.plan(), _within_limit(layout.lines()), parent), order)

    def route(self, job: Job, nested: bool) -> dict[str, Any]:
        """In a flow, a job's own queue beats the one given for the whole."""
        kind = job.__kind__
        route = kind.route
        if self.queue and not (nested and job.queue):
            route["queue"] = self.queue
        if self.priority is not None:
            route["priority"] = self.priority
        if kind.tags or self.tags:
            named = {field: getattr(job, field) for field in kind.tag_fields}
            route["tags"] = check_names(
                [*(tag.format_map(named) for tag in kind.tags), *self.tags], "A tag", DispatchError
            )
        return route


class _Layout:
    """The columns of a plan. Routes and flows are numbered from 1, and flow 0 is the top level."""

    def __init__(self, options: Plan) -> None:
        self.options = options
        self.jobs: list[Job] = []
        self.routes: list[dict[str, Any]] = []
        self.flows: list[dict[str, Any]] = []
        self.columns: dict[str, list[int]] = {
            "route_of": [],
            "flow_of": [],
            "step_of": [],
            "waits": [],
        }
        self._kinds: set[Kind] = set()
        self._route_numbers: dict[object, int] = {}

    def add_members(
        self, members: Iterable[Work], *, flow: int, root: int | None, depth: int, first_step: int | None, waits: bool,
        nested: bool = True,
    ) -> None:  # fmt: skip
        step = first_step or 0
        stride = int(first_step is not None)  # a chain's members have a step each
        for cls, run in groupby(members, type):
            same: list[Any] = list(run)
            steps = [step + stride * n for n in range(len(same))]
            step += stride * len(same)
            if cls is Flow:
                for member, place in zip(same, steps, strict=True):
                    self._add_flow(member, flow, root, depth, place, waits or place > 0)
                continue
            if _kind_of(cls).tag_fields:
                self.columns["route_of"] += [self._route_number(job, nested) for job in same]
            else:
                self.columns["route_of"] += [self._route_number(same[0], nested)] * len(same)
            self.jobs += same
            self.columns["flow_of"] += [flow] * len(same)
            self.columns["step_of"] += steps
            self.columns["waits"] += [int(waits or place > 0) for place in steps]

    def plan(self) -> str:
        arrays = {
            name: "{" + msgspec.json.encode(column)[1:-1].decode() + "}"
            for name, column in self.columns.items()
        }
        timing = {
            "delay": self.options.delay,
            "at": self.options.at and self.options.at.isoformat(),
        }
        lists = {"routes": self.routes, "flows": self.flows}
        if secret := [kind.record for kind in self._kinds if kind.secret]:
            lists["kinds_with_secrets"] = secret
        return msgspec.json.encode({**lists, **arrays, **timing}).decode()

    def lines(self) -> str:
        by_class = defaultdict(list)
        for job in self.jobs:
            by_class[type(job)].append(job)
        encoded = {
            cls: iter(encode_lines(cls.__kind__, jobs).split("\n"))
            for cls, jobs in by_class.items()
        }
        return "\n".join([next(encoded[type(job)]) for job in self.jobs])

    def _add_flow(
        self, flow: Flow, parent: int, root: int | None, depth: int, step: int, waits: bool
    ) -> None:
        if depth >= MAX_NESTING:
            raise DispatchError(f"Flows may be nested {MAX_NESTING} deep at most")
        number = len(self.flows) + 1
        callbacks = {
            which: {
                "route": self._route(job, nested=True),
                "args": encode_lines(job.__kind__, [job]),
            }
            for which, job in flow.callbacks.items()
        }
        place = {
            "root": root or number,
            "parent": parent,
            "step": step,
            "depth": depth,
            "waits": waits,
        }
        shape = {
            "kind": flow.kind,
            "name": flow.name,
            "allow_failures": flow.allow_failures,
            "total": len(flow.members),
        }
        self.flows.append({**place, **shape, "callbacks": callbacks})
        first_step = 0 if flow.kind == "chain" else None
        self.add_members(
            flow.members,
            flow=number,
            root=root or number,
            depth=depth + 1,
            first_step=first_step,
            waits=waits,
        )

    def _route(self, job: Job, nested: bool) -> dict[str, Any]:
        self._kinds.add(job.__kind__)
        return self.options.route(job, nested)

    def _route_number(self, job: Job, nested: bool) -> int:
        identity = (
            type(job),
            nested,
            *(str(getattr(job, field)) for field in job.__kind__.tag_fields),
        )
        if identity not in self._route_numbers:
            self.routes.append(self._route(job, nested))
            self._route_numbers[identity] = len(self.routes)
        return self._route_numbers[identity]


def _kind_of(cls: Any) -> Kind:
    if not isinstance(cls, JobType) or cls is Job:
        hint = ": call the class with its arguments" if cls is JobType else ""
        raise DispatchError(
            f"Only jobs, chains and batches can be dispatched, not a {cls.__name__}{hint}"
        )
    return cls.__kind__  # type: ignore[attr-defined, no-any-return]


def _within_limit(lines: str) -> str:
    if len(lines) > MAX_CALL_BYTES:
        raise DispatchError("One dispatch is limited to 500 MiB of arguments")
    return lines
