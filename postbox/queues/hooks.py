"""Two hooks for the whole process: carrying context to a run, and hearing how a run ended.

Add them before a worker starts. While there are none, no job pays for them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from postbox.masking import Masker
from postbox.queues.errors import DefinitionError
from postbox.queues.flows import Work
from postbox.queues.job import Job

RunOutcome = Literal["succeeded", "retrying", "failed", "waiting", "abandoned"]


@dataclass(frozen=True)
class Dispatch:
    """Work that is about to be queued. `name` and `queue` are None unless all its jobs agree."""

    work: Sequence[Work]
    name: str | None
    queue: str | None


@dataclass(frozen=True)
class Run:
    """One run of one job. `job` is None if its stored arguments do not fit its class."""

    id: int
    name: str
    queue: str
    attempt: int
    job: Job | None
    has_secrets: bool
    mask: Masker
    """Takes secrets out of a text. Pass everything through it that leaves the process."""


@dataclass(frozen=True)
class RunEnd:
    """How a run ended. Only `retrying` and `failed` are failures, and have an `error`.

    `waiting` follows a release, a hold, a suspension or an interruption. `abandoned` is for a run
    whose job was cancelled, or whose claim no longer stood.
    """

    run: Run
    outcome: RunOutcome
    error: BaseException | None = None


class Carrier(NamedTuple):
    capture: Callable[[Dispatch], object]
    restore: Callable[[Any, Run], AbstractContextManager[object]]


carriers: dict[str, Carrier] = {}
listeners: list[Callable[[RunEnd], object]] = []


def carry(
    name: str,
    capture: Callable[[Dispatch], object],
    restore: Callable[[Any, Run], AbstractContextManager[object]],
) -> Callable[[], object]:
    """Carry a value from each dispatch to its runs. Returns a function that removes the hook.

    `capture(dispatch)` returns JSON, or None. `restore(value, run)` gives a context manager, which
    is entered before the middleware and left after the run's end has been heard.
    """
    if name in carriers:
        raise DefinitionError(f"Something named {name!r} is already carried")
    carriers[name] = Carrier(capture, restore)
    return partial(carriers.pop, name, None)


def on_run_end(listener: Callable[[RunEnd], object]) -> Callable[[], object]:
    """Hear of each run's end, once that is stored. Returns a function that removes the hook.

    The listener is a plain function that must not block. It sees the restored context variables.
    """
    listeners.append(listener)
    return partial(listeners.remove, listener)
