"""What the jobs of one claim have in common, and what their contexts work with."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from postbox.database import Pool
from postbox.queues.definition.spec import Policy
from postbox.queues.dispatch.storing import Store
from postbox.queues.flows import MemberOutcome, Work
from postbox.queues.limits.limiter import Limiter
from postbox.queues.running.carried import Carried
from postbox.queues.runtime.connections import EnginePool
from postbox.queues.steps.store import StepStore


@dataclass(frozen=True, slots=True)
class Services:
    """The parts of a client that a running job uses."""

    box: Any
    """The Postbox itself, which stands above this module and so cannot be named here."""
    pool: Pool
    engine: EnginePool
    store: Store
    steps: StepStore
    carried: Carried
    limiter: Limiter
    logger_for: Callable[[Any], logging.LoggerAdapter[logging.Logger]]


class EarlierRuns(NamedTuple):
    """What a job has used up so far."""

    failures: int = 0
    interruptions: int = 0  # in a row, while other jobs had none
    retrying_for: float = 0  # seconds that count toward retry_for


FIRST_RUN = EarlierRuns()


@dataclass(slots=True, eq=False)
class Claim:
    """A job that runs inline has no process, and only a worker's job has a lane."""

    services: Services
    queue: str
    policy: Policy
    process: int | None = None
    started_at: datetime | None = None
    earlier_runs: dict[int, EarlierRuns] = field(default_factory=dict)
    asked_at: float = 0  # on this process's clock, no later than any charge that the claim made
    in_flows: bool = False
    lane: Any = None
    inline: InlineRun | None = None
    observations: dict[int, Any] = field(default_factory=dict)  # by job, while there are hooks


@dataclass(slots=True)
class InlineRun:
    earlier: list[MemberOutcome]
    follow_ups: list[Work] = field(default_factory=list)  # from on_success, in the `sync` mode
