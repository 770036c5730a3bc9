"""What handlers raise to choose an outcome, and what the engine raises to its callers."""

from __future__ import annotations

import math
from datetime import timedelta

Duration = float | timedelta
_CENTURY = 100 * 365 * 86_400


class DefinitionError(ValueError):
    """A job class, limit, schedule or worker option that cannot work."""


class DispatchError(ValueError):
    """Something that cannot be queued. Nothing was stored."""


class DispatchConflict(DispatchError):
    """Two open transactions waited for each other's unique jobs. This one must be run again."""


class UnknownId(LookupError):
    """No job or flow has this id."""


class JobEnded(DispatchError):
    """The job to which a message was sent has succeeded, failed or been cancelled."""


class JobFailed(Exception):
    """The job whose result was awaited failed or was cancelled."""


class LeaseLost(Exception):
    """The claim on a job no longer stands, so nothing was committed."""


class AlreadyCompleted(LeaseLost):
    """This very lease has completed its job."""


class DatabaseAway(ConnectionError):
    """The queue's database cannot be used just now. A job that meets this spends no try."""


class Fail(Exception):
    """Fail the job for good, whatever tries it has left."""


class Release(Exception):
    """Run the job again after a delay, without spending a try."""

    delay: float = 0
    reason: str | None = None

    def __init__(self, delay: Duration = 0, reason: str | None = None) -> None:
        super().__init__(delay, reason)
        self.delay = to_seconds(delay, "Release's delay")
        self.reason = reason


class Hold(Exception):
    """Stop a limit on every host, for a time or until its daily reset.

    The job waits, and spends no try.
    """

    def __init__(self, limit: str, reason: str, seconds: Duration | None = None) -> None:
        super().__init__(limit, reason, seconds)
        self.limit = limit
        self.reason = reason
        self.seconds = None if seconds is None else to_seconds(seconds, "Hold's seconds")


class Held(Exception):
    """Raised by `ctx.spend` when the budget is spent or the limit is held.

    Let it pass, and the job waits for the limit.
    """

    def __init__(self, limit: str, reason: str, seconds: float) -> None:
        super().__init__(limit, reason, seconds)
        self.limit = limit
        self.reason = reason
        self.seconds = seconds

    def __str__(self) -> str:
        return self.reason


class Suspended(BaseException):
    """Unwinds a handler whose run is over, as when it waits. Catching it changes nothing."""


def to_seconds(duration: object, what: str, error: type[Exception] = DefinitionError) -> float:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or math.isnan(seconds):
        raise error(f"{what} must be seconds or a timedelta, not {duration!r}")
    if not 0 <= seconds <= _CENTURY:
        raise error(f"{what} must be between 0 and 100 years, not {duration!r}")
    return seconds
