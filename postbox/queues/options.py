"""What can be set on limits, schedules, queues and workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict

from postbox.queues.definition.checks import check_int, check_names, check_timezone
from postbox.queues.errors import DefinitionError, Duration, to_seconds

Balance = Literal["shared", "strict", "simple", "auto"]
CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@dataclass(frozen=True, kw_only=True)
class Limit:
    """Bounds that hold across all hosts. Set any of them."""

    rate: int | None = None  # charges in any `per`
    per: Duration = 60
    concurrency: int | None = None
    daily: int | None = None  # charges from one midnight in `timezone` to the next
    timezone: str = "UTC"
    shares: Mapping[str, float] = field(default_factory=dict)  # percent of `daily`, by named use
    per_key: bool = False  # count apart for each value of a job's `limit_by`
    failures: int | None = None  # so many failures within `per` hold the limit for `rest`
    rest: Duration = 300

    def __post_init__(self) -> None:
        for name, least in (("rate", 1), ("concurrency", 1), ("daily", 0), ("failures", 1)):
            if getattr(self, name) is not None:
                check_int(getattr(self, name), f"A limit's {name}", least)
        if not to_seconds(self.per, "A limit's per") or not to_seconds(self.rest, "A limit's rest"):
            raise DefinitionError("A limit's per and rest must be more than 0")
        check_timezone(self.timezone)
        if self.shares and (
            self.daily is None or min(self.shares.values()) < 0 or sum(self.shares.values()) > 100
        ):
            raise DefinitionError(
                "A limit's shares are percentages of its daily budget, and at most 100 in all"
            )

    @property
    def rule(self) -> dict[str, Any]:
        """As stored: durations in seconds, and nothing for what is unset."""
        rule = vars(self) | {
            "per": to_seconds(self.per, "per"),
            "rest": to_seconds(self.rest, "rest"),
        }
        rule["shares"] = dict(self.shares)
        return {
            key: value for key, value in rule.items() if value is not None and value is not False
        }


@dataclass(frozen=True)
class Schedule:
    """A cron line.

    Under a name in `schedules=`, it replaces that job class's own, or adds one for `job`.
    """

    cron: str
    timezone: str = "UTC"
    args: Mapping[str, Any] = field(default_factory=dict)
    job: str | None = None
    queue: str | None = None
    enabled: bool = True

    @property
    def line(self) -> str:
        """The cron line, with an alias such as @daily written out."""
        return CRON_ALIASES.get(self.cron.strip().lower(), self.cron)

    def next_after(self, moment: datetime) -> datetime:
        """In UTC."""
        from cronsim import CronSim, CronSimError

        try:
            ticks = CronSim(self.line, moment.astimezone(check_timezone(self.timezone)))
            # In the hour that the clocks repeat, the next time on the wall may have passed already.
            in_utc = (tick.astimezone(UTC) for tick in ticks)
            return next(tick for tick in in_utc if tick > moment)
        except (CronSimError, StopIteration) as error:
            cause = str(error).lower() or "it never fires"
            raise DefinitionError(f"Bad cron line {self.cron!r}: {cause}") from None


@dataclass(frozen=True, kw_only=True)
class QueueDefaults:
    """For jobs that do not set their own."""

    tries: int | None = None
    timeout: Duration | None = None
    backoff: Duration | Sequence[Duration] | None = None


@dataclass(frozen=True)
class Group:
    """Queues that share one pool of slots.

    `shared` gives a free slot to the most urgent job of any queue.
    `strict` gives it to the first queue that has a job.
    `simple` splits the slots evenly.
    `auto` moves them toward the queues with the most work, measured by `strategy`.
    """

    queues: Sequence[str]
    concurrency: int = 10
    balance: Balance = "shared"
    strategy: Literal["time", "size"] = "time"
    minimum: int = 1  # for each queue
    maximum: int | None = None
    shift: int | None = None  # the most slots that a queue gains or loses in one cooldown
    cooldown: Duration = 3
    defaults: QueueDefaults = QueueDefaults()
    name: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "queues", check_names(self.queues, "A queue's name"))
        if not self.queues:
            raise DefinitionError("A worker needs at least one queue")
        if self.balance not in ("shared", "strict", "simple", "auto"):
            raise DefinitionError(
                f"balance must be shared, strict, simple or auto, not {self.balance!r}"
            )
        check_int(self.concurrency, "concurrency", 1)
        check_int(self.minimum, "minimum", 0)
        if self.shift is not None:
            check_int(self.shift, "shift", 1)
        if self.maximum is not None:
            check_int(self.maximum, "maximum", max(self.minimum, 1))
        to_seconds(self.cooldown, "cooldown")


@dataclass(frozen=True, kw_only=True)
class WorkOptions:
    lease: Duration = 10  # silence after which a process counts as dead
    grace: Duration = 25  # time that running jobs get once `stop` is set
    poll: Duration = 1  # the longest between two looks at the queues
    history: Duration | None = None  # how long all hosts keep finished jobs; None changes nothing
    schedules: bool = True
    max_jobs: int | None = None
    max_time: Duration | None = None
    max_memory: int | None = None  # in MB
    until_empty: bool = False
    children: int | None = None  # for jobs with `process = True`; by default as many as the cores

    def __post_init__(self) -> None:
        for name in ("lease", "poll", "history"):
            value = getattr(self, name)
            if (value is not None or name != "history") and not to_seconds(value, name):
                raise DefinitionError(f"{name} must be more than 0")
        to_seconds(self.grace, "grace")
        to_seconds(self.max_time or 0, "max_time")
        if self.children is not None:
            check_int(self.children, "children", 1)


class WorkArguments(TypedDict, total=False):
    """WorkOptions, as keyword arguments."""

    lease: Duration
    grace: Duration
    poll: Duration
    history: Duration | None
    schedules: bool
    max_jobs: int | None
    max_time: Duration | None
    max_memory: int | None
    until_empty: bool
    children: int | None
