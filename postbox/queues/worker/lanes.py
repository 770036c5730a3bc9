"""How this process runs the jobs of each name on each queue."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic

from postbox.queues import hooks
from postbox.queues.context import NO_BOUND, Context, timeout_paused
from postbox.queues.definition.registry import Registry
from postbox.queues.definition.spec import JobSpec, Policy
from postbox.queues.job import Middleware
from postbox.queues.options import QueueDefaults
from postbox.queues.running.calls import Call, call_for
from postbox.queues.running.observing import observe

BRIEF_RUN = 0.1  # seconds


@dataclass(slots=True, eq=False)
class QueueSlots:
    """One queue's part of a pool of slots."""

    queue: str
    rank: int
    cap: int = 0
    held: int = 0

    @property
    def free(self) -> int:
        return self.cap - self.held


@dataclass(slots=True)
class Counts:
    """For the charts."""

    started: int = 0
    succeeded: int = 0
    retried: int = 0
    failed: int = 0
    run_seconds: float = 0
    wait_seconds: float = 0

    @property
    def ended(self) -> int:
        return self.succeeded + self.retried + self.failed


@dataclass(slots=True, eq=False)
class Lane:
    name: str
    spec: JobSpec
    slots: QueueSlots
    policy: Policy
    call: Call
    timeout: float
    watch_deadline: Callable[[float], None]
    note_progress: Callable[[], None]
    counts: Counts = field(default_factory=Counts)
    mean_seconds: float | None = None  # of the runs in the counts that were last taken

    @property
    def is_brief(self) -> bool:
        counts = self.counts
        if counts.ended:
            return counts.run_seconds < BRIEF_RUN * counts.ended
        return self.mean_seconds is not None and self.mean_seconds < BRIEF_RUN

    def take_counts(self) -> Counts:
        counts = self.counts
        self.counts = Counts()
        if counts.ended:
            self.mean_seconds = counts.run_seconds / counts.ended
        return counts


class Lanes:
    """Makes the lanes of all a worker's pools."""

    def __init__(
        self,
        registry: Registry,
        middleware: Callable[[], Sequence[Middleware]],
        missing: Mapping[str, str],
        note_progress: Callable[[], None],
        longer_timeout: Callable[[float], None],
    ) -> None:
        self.all: list[Lane] = []
        self._registry = registry
        self._middleware = middleware
        self._missing = missing
        self._note_progress = note_progress
        self._longer_timeout = longer_timeout
        self._longest_timeout = 0.0

    def make(
        self,
        name: str,
        slots: QueueSlots,
        defaults: QueueDefaults,
        watch_deadline: Callable[[float], None],
    ) -> Lane | None:
        """None if this process does not run such jobs."""
        spec = self._registry.by_any_name.get(name)
        if spec is None or spec.cls.remote or name in self._missing:
            return None
        policy = self._registry.policy(spec, slots.queue, defaults)
        middleware = list(self._middleware())
        if spec.limits:
            middleware.insert(0, _charge_again_if_late)
        if hooks.carriers or hooks.listeners:
            middleware.insert(0, observe)
        timeout = policy.timeout or math.inf
        if timeout > self._longest_timeout:
            self._longest_timeout = timeout
            self._longer_timeout(timeout)
        call = call_for(spec, middleware)
        lane = Lane(name, spec, slots, policy, call, timeout, watch_deadline, self._note_progress)
        self.all.append(lane)
        return lane


async def _charge_again_if_late(
    job: object, ctx: Context, proceed: Callable[[], Awaitable[object]]
) -> object:
    """After a stalled network or a freeze, a call could miss the window that it was charged in."""
    limiter = ctx.claim.services.limiter
    for name in ctx.job.__jobspec__.limits:
        if monotonic() - ctx.claim.asked_at > limiter.gates[name].margin:
            with timeout_paused(ctx, NO_BOUND):
                await limiter.spend(name, job=ctx.id, rate_only=True)
    return await proceed()
