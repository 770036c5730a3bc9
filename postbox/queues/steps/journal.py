"""One run's view of its job's steps: which are stored, which are under way, and what may begin."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from datetime import datetime
from time import monotonic
from typing import Literal, NoReturn

import msgspec

from postbox.queues.errors import Fail, Suspended

Kind = Literal["step", "send", "sleep", "receive", "run"]
MAX_STEPS = 100_000
MAX_BYTES = 64 * 2**20  # of all that a job's steps have returned
QUIET_TURNS = 10  # of the event loop, in which a task beside a step gets to its own next one

current_step: ContextVar[tuple[int, str] | None] = ContextVar("postbox step", default=None)
"""The job's id and the step's name, inside a step's function."""


class Step(msgspec.Struct, omit_defaults=True, gc=False):
    """As postbox.step_json gives it and postbox.new_step takes it."""

    ordinal: int
    kind: Kind
    name: str
    number: int
    value: str | None = None
    error: str | None = None
    after_errors: list[int] | None = None
    waits: bool = False
    flow: int | None = None
    job: int = 0
    process: int | None = None
    claimed_at: datetime | None = None
    seconds: float = 0

    @property
    def is_over(self) -> bool:
        return self.value is not None or self.error is not None


class Suspension(Exception):
    """The outcome of a run that waits for these steps."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__("waits " + ", and ".join(reasons.values()))
        self.ordinals = list(reasons)


class Journal:
    __slots__ = (
        "_began",
        "_bytes",
        "_counts",
        "_failing",
        "_final_errors",
        "_halted_by",
        "_has_ended",
        "_idle",
        "_last_ordinal",
        "_loading",
        "_open",
        "_parked",
        "_raised",
        "_stored",
        "is_loaded",
        "postponed_by",
        "unwritten",
    )

    def __init__(self, *, is_loaded: bool) -> None:
        self.is_loaded = is_loaded
        self.postponed_by: Exception | None = None
        """A step raised this, such as Held, and will be called again. So no later one may begin."""
        self.unwritten: list[Step] = []
        """Steps that were cut off or rolled back. They are stored before another begins."""
        self._stored: dict[tuple[str, str, int], Step] = {}
        self._final_errors: set[int] = set()
        self._last_ordinal = 0
        self._bytes = 0
        self._counts: dict[tuple[str, str], int] = {}
        self._open: set[tuple[str, str]] = set()
        self._began: dict[int, float] = {}  # when each open step did, by its ordinal
        self._raised: list[int] = []  # since the last step that was stored
        self._parked: dict[int, str] = {}
        self._failing = 0  # open steps that have yet to raise their error
        self._idle: asyncio.Event | None = None
        self._loading: asyncio.Event | None = None
        self._halted_by: Exception | None = None
        self._has_ended = False

    async def load(self, read: Callable[[], Awaitable[list[Step]]]) -> None:
        """Steps that begin side by side share one read."""
        while self._loading:
            await self._loading.wait()
        if self.is_loaded:
            return
        self._loading = asyncio.Event()
        try:
            steps = await read()
        finally:
            self._loading.set()
            self._loading = None
        self.is_loaded = True
        for step in steps:
            self._stored[step.kind, step.name, step.number] = step
            self._final_errors.update(step.after_errors or ())
            self._last_ordinal = max(self._last_ordinal, step.ordinal)
            self._bytes += len(step.value or "")

    def begin(self, kind: Kind, name: str) -> Step:
        """A step that is over is only to be replayed. Any other must be closed."""
        if self._halted_by or self._has_ended:
            raise Suspended
        if self.postponed_by:
            self.halt(self.postponed_by)
        key = (kind, name)
        if key in self._open:
            self.halt(Fail(f"two steps named {name!r} run side by side. Give each its own name."))
        number = self._counts.get(key, 0) + 1
        self._counts[key] = number
        step = self._stored.get((kind, name, number))
        if step is None:
            step = Step(self._next_ordinal(name), kind, name, number)
        elif step.error is not None:
            if kind == "receive" or step.ordinal in self._final_errors:
                self._raised.append(step.ordinal)
                return step
            step = Step(step.ordinal, kind, name, number, after_errors=step.after_errors)
        elif step.is_over:
            self._forget_raised(step)
            return step
        if self._raised:
            step.after_errors = sorted({*self._raised, *(step.after_errors or ())})
        self._open.add(key)
        self._began[step.ordinal] = monotonic()
        return step

    def seconds_in(self, step: Step) -> float:
        return round(monotonic() - self._began[step.ordinal], 6)

    def close(self, step: Step) -> None:
        self._open.discard((step.kind, step.name))
        self._began.pop(step.ordinal, None)
        self._bytes += len(step.value or "")
        if step.error is not None:
            self._raised.append(step.ordinal)
        if self._idle:
            self._note_if_idle()

    def note_stored(self, step: Step) -> None:
        if step.after_errors:
            self._forget_raised(step)

    def roll_back(self, steps: list[Step]) -> None:
        """The first stands for their transaction, and has its error. The rest never happened."""
        self.unwritten.append(steps[0])
        for step in reversed(steps[1:]):
            self._counts[step.kind, step.name] = step.number - 1
        undone = {step.ordinal for step in steps}
        self._raised = [ordinal for ordinal in self._raised if ordinal not in undone]
        self._raised.append(steps[0].ordinal)

    async def suspend(self, step: Step, reason: str) -> NoReturn:
        """Lets the steps that run beside this one finish first, or come to wait too."""
        self._parked[step.ordinal] = reason
        try:
            await self._until_quiet(lambda: len(self._began) <= len(self._parked))
            self.halt(Suspension(self._parked))
        finally:
            del self._parked[step.ordinal]

    async def let_others_finish(self) -> None:
        """Before a step raises. Its error would cancel those beside it, or leave them behind."""
        if len(self._began) == 1:
            return
        self._failing += 1
        try:
            await self._until_quiet(self._is_idle)
        finally:
            self._failing -= 1

    def halt(self, outcome: Exception) -> NoReturn:
        """Ends the run with this outcome, whatever its handler catches."""
        self._halted_by = self._halted_by or outcome
        raise Suspended

    def end(self, error: BaseException | None) -> BaseException | None:
        """Takes what the handler raised, and gives the run's true outcome."""
        self._has_ended = True
        if isinstance(error, BaseExceptionGroup):
            error = error.split(Suspended)[1] or self._halted_by or error
        if error is None or isinstance(error, Suspended):
            return self._halted_by or error
        return error

    async def _until_quiet(self, is_quiet: Callable[[], bool]) -> None:
        self._idle = self._idle or asyncio.Event()
        self._note_if_idle()
        turns = 0
        while turns < QUIET_TURNS and not self._halted_by:
            if is_quiet():
                turns += 1
                await asyncio.sleep(0)
            else:
                turns = 0
                self._idle.clear()
                await self._idle.wait()

    def _is_idle(self) -> bool:
        return len(self._began) <= len(self._parked) + self._failing

    def _note_if_idle(self) -> None:
        if self._idle and self._is_idle():
            self._idle.set()

    def _forget_raised(self, step: Step) -> None:
        if self._raised and step.after_errors:
            self._raised = [each for each in self._raised if each not in step.after_errors]

    def _next_ordinal(self, name: str) -> int:
        if self._last_ordinal >= MAX_STEPS:
            self.halt(Fail(f"step {name!r} is past the limit of {MAX_STEPS:,} steps in a job"))
        if self._bytes > MAX_BYTES:
            self.halt(Fail(f"step {name!r} is past the limit of 64 MiB for all of a job's steps"))
        self._last_ordinal += 1
        return self._last_ordinal


def refuse_inside_step(job_id: int, what: str) -> None:
    """A finished step is not called again, so what it had collected or begun would be lost."""
    inside = current_step.get()
    if inside and inside[0] == job_id:
        raise RuntimeError(f"{what} cannot be used inside step {inside[1]!r}. Call it after that.")
