"""Turns jobs and flows into the one statement that stores them all, whichever driver runs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple, TypedDict

import msgspec

from postbox.database import Queries
from postbox.queues.definition.checks import check_int, check_name, check_names
from postbox.queues.definition.spec import JobSpec
from postbox.queues.dispatch.arguments import encode_lines
from postbox.queues.dispatch.carrying import capture
from postbox.queues.dispatch.statements import Statement
from postbox.queues.errors import DispatchError, Duration, to_seconds
from postbox.queues.flows import MAX_NESTING, Flow, Work
from postbox.queues.hooks import carriers
from postbox.queues.job import Job, JobType

sql = Queries(__file__)
MAX_CALL_BYTES = 500 * 2**20


class Options(TypedDict, total=False):
    delay: Duration | None
    at: datetime | None
    queue: str | None
    priority: int | None
    tags: Sequence[str]


class Plan:
    """A dispatch's options, checked."""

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
        if queue is not None:
            check_name(queue, "queue", DispatchError)
        if priority is not None:
            check_int(priority, "priority", error=DispatchError)
        self.delay = 0.0 if delay is None else float(to_seconds(delay, "delay", DispatchError))
        self.at = at
        self.queue = queue
        self.priority = priority
        self.tags = check_names(tags, "A tag", DispatchError) if tags else ()

    def statement(self, work: list[Work]) -> Statement:
        """It gives an array with an id for each item of `work`."""
        cls = type(work[0])
        if cls is not Flow and (len(work) == 1 or len(set(map(type, work))) == 1):
            spec = _spec_of(cls)
            if not spec.keys and not spec.tag_fields and not spec.secret and not carriers:
                return self._plain_statement(spec, work)
        layout = _Layout(self)
        layout.add_members(work, _TOP)
        return layout.statement(work, sql.planned)

    def addition(self, work: list[Work], flow: int, *, is_chain: bool) -> Statement:
        """As `statement`, for work that joins a flow."""
        layout = _Layout(self)
        layout.add_members(work, _TOP._replace(first_step=1 if is_chain else None, nested=True))
        return layout.statement(work, sql.added, flow)

    def route(self, job: Job, nested: bool) -> dict[str, Any]:
        """In a flow, a job's own queue beats the one given for the whole."""
        spec = job.__jobspec__
        route = spec.route
        if self.queue and not (nested and job.queue):
            route["queue"] = self.queue
        if self.priority is not None:
            route["priority"] = self.priority
        if spec.tags or self.tags:
            named = {field: getattr(job, field) for field in spec.tag_fields}
            own = [tag.format_map(named) for tag in spec.tags]
            route["tags"] = check_names([*own, *self.tags], "A tag", DispatchError)
        return route

    def _plain_statement(self, spec: JobSpec, jobs: list[Any]) -> Statement:
        queue = self.queue or spec.queue
        priority = spec.priority if self.priority is None else self.priority
        tags = spec.tags + self.tags
        lines = _within_limit(encode_lines(spec, jobs))
        route = (spec.name, queue, priority, tags, self.delay, self.at)
        if not tags and not self.delay and self.at is None:
            bare = (spec.name, queue, priority, lines)  # each parameter costs a driver time
            return Statement(sql.bare, bare, spec.name, len(lines), route, len(jobs))
        params = (spec.name, queue, priority, list(tags) or None, self.delay, self.at, lines)
        return Statement(sql.plain, params, spec.name, len(lines), route, len(jobs))


class _Place(NamedTuple):
    """Where members go. Flows are numbered from 1, and flow 0 is the top level."""

    flow: int
    root: int | None
    depth: int
    first_step: int | None  # only in a chain do members have a step each
    waits: bool
    nested: bool


_TOP = _Place(flow=0, root=None, depth=0, first_step=None, waits=False, nested=False)


class _Layout:
    """The columns of a plan, as postbox.enqueue takes them."""

    def __init__(self, options: Plan) -> None:
        self._options = options
        self._jobs: list[Job] = []
        self._routes: list[dict[str, Any]] = []
        self._flows: list[dict[str, Any]] = []
        self._route_of: list[int] = []
        self._flow_of: list[int] = []
        self._step_of: list[int] = []
        self._waits: list[int] = []
        self._top: list[int] = []  # the numbers of jobs, and those of flows negated
        self._specs: set[JobSpec] = set()
        self._route_numbers: dict[object, int] = {}

    def add_members(self, members: Iterable[Work], place: _Place) -> None:
        step = place.first_step or 0
        for cls, run in groupby(members, type):
            same: list[Any] = list(run)
            steps = [0] * len(same)
            if place.first_step is not None:
                steps = list(range(step, step + len(same)))
                step += len(same)
            if cls is Flow:
                for flow, its_step in zip(same, steps, strict=True):
                    self._add_flow(flow, place, its_step)
            else:
                self._add_jobs(_spec_of(cls), same, place, steps)

    def statement(self, work: list[Work], query: str, *more: object) -> Statement:
        top = [number if number > 0 else len(self._jobs) - number for number in self._top]
        plan: dict[str, object] = {
            "routes": self._routes,
            "flows": self._flows,
            "route_of": _array(self._route_of),
            "flow_of": _array(self._flow_of),
            "step_of": _array(self._step_of),
            "waits": _array(self._waits),
            "top": _array(top),
            "delay": self._options.delay,
            "at": self._options.at and self._options.at.isoformat(),
        }
        if with_secrets := [spec.record for spec in self._specs if spec.secret]:
            plan["specs_with_secrets"] = with_secrets
        carried = capture(work, self._routes) if carriers else None
        if carried:
            plan["carried"] = carried
        text = msgspec.json.encode(plan).decode()
        lines = _within_limit(self._lines())
        name = self._routes[0]["name"] if self._routes else ""
        takes_turns = any("turn_ignores" in spec.keys for spec in self._specs)
        size = len(text) + len(lines)
        return Statement(query, (text, lines, *more), name, size, takes_turns=takes_turns)

    def _lines(self) -> str:
        by_class = defaultdict(list)
        for job in self._jobs:
            by_class[type(job)].append(job)
        encoded = {
            cls: iter(encode_lines(cls.__jobspec__, jobs).split("\n"))
            for cls, jobs in by_class.items()
        }
        return "\n".join([next(encoded[type(job)]) for job in self._jobs])

    def _add_jobs(self, spec: JobSpec, jobs: list[Job], place: _Place, steps: list[int]) -> None:
        if spec.tag_fields:
            self._route_of += [self._route_number(job, place.nested) for job in jobs]
        else:
            self._route_of += [self._route_number(jobs[0], place.nested)] * len(jobs)
        if place.flow == 0:
            self._top += range(len(self._jobs) + 1, len(self._jobs) + len(jobs) + 1)
        self._jobs += jobs
        self._flow_of += [place.flow] * len(jobs)
        self._step_of += steps
        self._waits += [int(place.waits or step > 0) for step in steps]

    def _add_flow(self, flow: Flow, place: _Place, step: int) -> None:
        if place.depth >= MAX_NESTING:
            raise DispatchError(f"Flows may be nested {MAX_NESTING} deep at most")
        number = len(self._flows) + 1
        inside = _Place(
            flow=number,
            root=place.root or number,
            depth=place.depth + 1,
            first_step=0 if flow.kind == "chain" else None,
            waits=place.waits or step > 0,
            nested=True,
        )
        callbacks = {
            which: {"route": self._route(job, True), "args": encode_lines(job.__jobspec__, [job])}
            for which, job in flow.callbacks.items()
        }
        self._flows.append(
            {
                "root": inside.root,
                "parent": place.flow,
                "step": step,
                "depth": place.depth,
                "waits": inside.waits,
                "kind": flow.kind,
                "name": flow.name,
                "allow_failures": flow.allow_failures,
                "total": len(flow.members),
                "callbacks": callbacks,
            }
        )
        if place.flow == 0:
            self._top.append(-number)
        self.add_members(flow.members, inside)

    def _route(self, job: Job, nested: bool) -> dict[str, Any]:
        self._specs.add(job.__jobspec__)
        return self._options.route(job, nested)

    def _route_number(self, job: Job, nested: bool) -> int:
        tag_values = [str(getattr(job, field)) for field in job.__jobspec__.tag_fields]
        identity = (type(job), nested, *tag_values)
        if identity not in self._route_numbers:
            self._routes.append(self._route(job, nested))
            self._route_numbers[identity] = len(self._routes)
        return self._route_numbers[identity]


def _array(numbers: list[int]) -> str:
    """As PostgreSQL writes one, which it reads much faster than a JSON array."""
    return "{" + msgspec.json.encode(numbers)[1:-1].decode() + "}"


def _spec_of(cls: Any) -> JobSpec:
    if not isinstance(cls, JobType) or cls is Job:
        hint = ": call the class with its arguments" if cls is JobType else ""
        raise DispatchError(
            f"Only jobs, chains and batches can be dispatched, not a {cls.__name__}{hint}"
        )
    spec: JobSpec = cls.__jobspec__  # type: ignore[attr-defined]
    if spec.abstract:
        raise DispatchError(f"{spec.name} is abstract. Dispatch one of its subclasses.")
    return spec


def _within_limit(lines: str) -> str:
    if len(lines) > MAX_CALL_BYTES:
        raise DispatchError("One dispatch is limited to 500 MiB of arguments")
    return lines
