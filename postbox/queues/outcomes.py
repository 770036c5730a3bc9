"""Decides what a run that did not succeed means for its job. The database has the last word: see postbox.settle."""

from __future__ import annotations

import random
import traceback
from datetime import datetime
from typing import Any, Literal

import msgspec

from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway, Fail, Held, Hold, LeaseLost, Release
from postbox.queues.masking import secrets_of

JITTER = 0.05
LEAST_BOUNDED_RELEASE = 0.05
MAX_ERROR = 2_000
MAX_TRACEBACK = 30_000


class Setback(msgspec.Struct, omit_defaults=True):
    id: int
    started_at: datetime | None
    kind: Literal["retry", "fail", "reject", "release", "put_back", "cancel"]
    ran: float
    delay: float | None = None
    retry_for: float | None = None
    error: str | None = None
    traceback: str | None = None
    reason: str | None = None
    held_by: str | None = None
    hold: str | None = None  # the reason to hold `held_by` for, for `delay` or until its reset
    breakers: tuple[str, ...] | None = None


def setback_for(ctx: Context, error: BaseException, ran: float) -> Setback:
    kind, policy = ctx.job.__kind__, ctx.claim.policy
    setback = Setback(ctx.id, ctx.claim.started_at, "put_back", ran, retry_for=kind.retry_for)
    while (
        isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1
    ):  # from a handler's task group
        error = error.exceptions[0]

    if ctx.interrupted == "cancel":
        setback.kind = "cancel"
    elif ctx.interrupted == "put_back" or isinstance(error, LeaseLost):
        pass
    elif isinstance(error, DatabaseAway):
        setback.delay = 1
    elif isinstance(error, Release):
        setback.kind, setback.reason = "release", error.reason and storable(ctx, error.reason)
        # Time in line does not count toward retry_for, so a release without any delay would never use it up.
        setback.delay = (
            error.delay if kind.retry_for is None else max(error.delay, LEAST_BOUNDED_RELEASE)
        )
    elif isinstance(error, Held) and hasattr(error, "limit"):
        setback.held_by, setback.delay, setback.reason = error.limit, error.seconds, error.reason
    elif isinstance(error, Hold) and hasattr(error, "limit"):
        setback.held_by, setback.delay, setback.hold = (
            error.limit,
            error.seconds,
            storable(ctx, error.reason),
        )
    else:
        final = isinstance(error, Fail) or 0 < policy.tries <= ctx.attempt
        setback.kind = "fail" if final else "retry"
        setback.delay = policy.backoff[min(ctx.attempt, len(policy.backoff)) - 1] * (
            1 + JITTER * random.random()
        )
        timed_out = ctx.interrupted == "timeout"
        summary = (
            f"TimeoutError: timed out after {policy.timeout:g} s"
            if timed_out
            else describe_error(error)
        )
        setback.error = storable(ctx, summary)
        setback.traceback = storable(ctx, "".join(traceback.format_exception(error)), MAX_TRACEBACK)
        setback.breakers = kind.limits or None
    return setback


def describe_error(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be printed)"
    return (
        message
        if isinstance(error, Fail) and message
        else f"{type(error).__name__}: {message}".removesuffix(": ")
    )


def chunk_outcomes(returned: Any, size: int) -> list[BaseException | None]:
    """What `handle_many` returned, as one outcome for each job."""
    if returned is None:
        return [None] * size
    if not isinstance(returned, list | tuple) or len(returned) != size:
        raise TypeError(f"handle_many must return nothing, or a list of {size} outcomes")
    if not all(outcome is None or isinstance(outcome, BaseException) for outcome in returned):
        raise TypeError("each outcome that handle_many returns must be None or an exception")
    return list(returned)


def escaped(text: str, limit: int = MAX_ERROR) -> str:
    """Short enough to store, with what PostgreSQL would refuse written as escapes."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def storable(ctx: Context, text: str, limit: int = MAX_ERROR) -> str:
    secrets = secrets_of(*(member.job for member in ctx.members or (ctx,)))
    return escaped(ctx.box.mask.including(secrets)(str(text)), limit)
