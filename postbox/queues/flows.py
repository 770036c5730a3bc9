"""Chains and batches, as described before they are dispatched."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import msgspec

from postbox.queues.definition.checks import check_name
from postbox.queues.errors import DispatchError
from postbox.queues.job import Job

MAX_MEMBERS = 1_000_000
MAX_NESTING = 32


@dataclass(frozen=True)
class Flow:
    kind: Literal["chain", "batch"]
    members: tuple[Work, ...]
    callbacks: dict[str, Job]
    allow_failures: bool = False
    name: str | None = None

    def __post_init__(self) -> None:
        if len(self.members) > MAX_MEMBERS:
            raise DispatchError(f"A {self.kind} is limited to {MAX_MEMBERS:,} members")
        if self.name is not None:
            check_name(self.name, f"A {self.kind}'s name", DispatchError)
        for which, callback in self.callbacks.items():
            if not isinstance(callback, Job):
                raise DispatchError(f"A {self.kind}'s {which} must be a job, not {callback!r:.60}")


Work: TypeAlias = Job | Flow


class MemberOutcome(msgspec.Struct, frozen=True):
    """What has become of one job of a flow."""

    id: int
    name: str
    state: Literal["waiting", "scheduled", "ready", "running", "succeeded", "failed", "cancelled"]
    result: Any = None
    error: str | None = None


def chain(
    *members: Work,
    catch: Job | None = None,
    finally_: Job | None = None,
    name: str | None = None,
) -> Flow:
    """Run members one after another. A failure cancels the rest, and queues `catch`.

    `finally_` follows once every member has ended, however it did.
    """
    return Flow("chain", members, _given([("catch", catch), ("finally", finally_)]), name=name)


def batch(
    *members: Work,
    then: Job | None = None,
    catch: Job | None = None,
    finally_: Job | None = None,
    allow_failures: bool = False,
    name: str | None = None,
) -> Flow:
    """Run members side by side.

    `then` follows if all succeed, `catch` follows the first failure, and `finally_` the end.
    """
    callbacks = _given([("then", then), ("catch", catch), ("finally", finally_)])
    return Flow("batch", members, callbacks, allow_failures, name)


def results_of(outcomes: Iterable[MemberOutcome]) -> list[Any]:
    return [outcome.result for outcome in outcomes if outcome.state == "succeeded"]


def _given(callbacks: Iterable[tuple[str, Job | None]]) -> dict[str, Job]:
    return {which: job for which, job in callbacks if job is not None}
