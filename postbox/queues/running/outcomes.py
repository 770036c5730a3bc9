"""Decides what a run that did not succeed means for its job, and records that."""

from __future__ import annotations

import random
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from postbox.database import Queries
from postbox.queues.context import Context
from postbox.queues.definition.spec import Misfit
from postbox.queues.errors import (
    DatabaseAway,
    DispatchConflict,
    Fail,
    Held,
    Hold,
    LeaseLost,
    Release,
)
from postbox.queues.running.claim import FIRST_RUN, Claim
from postbox.queues.running.tracebacks import MAX_ERROR, describe_error, escaped, format_traceback
from postbox.queues.runtime.connections import EngineDatabase
from postbox.queues.steps.journal import Suspension

sql = Queries(__file__)
JITTER = 0.05
LEAST_BOUNDED_RELEASE = 0.05
FREE_INTERRUPTIONS = 4  # in a row, while other jobs have none
MAX_TRACEBACK = 30_000
NEWER_WORKER = "a newer worker"  # stands for a limit's name in `held_by`
NEWER_WORKER_POLL = 30
NEWER_WORKER_PATIENCE = 86_400


class UnsuccessfulRun(msgspec.Struct, omit_defaults=True):
    """The job's new values, as postbox.settle takes them. A rejected job gets no `failed` hook."""

    id: int
    started_at: datetime | None
    became: Literal["waiting", "retrying", "failed", "rejected"]
    failures: int
    retrying_for: float
    interruptions: int | None = None
    delay: float | None = None  # None keeps its place in line
    error: str | None = None
    traceback: str | None = None
    reason: str | None = None
    held_by: str | None = None
    breakers: tuple[str, ...] | None = None
    awaits: list[int] | None = None  # the steps for which it is suspended


class Outcome(NamedTuple):
    """A job that could not be decoded has no context."""

    claim: Claim
    ctx: Context | None
    run: UnsuccessfulRun
    hold: Hold | None = None
    error: BaseException | None = None


def outcome_of(ctx: Context, error: BaseException, ran: float) -> Outcome:
    """`ran` is the seconds of this run that count toward retry_for."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]  # from a handler's task group
    run = _begin(ctx.claim, ctx.id, ran)
    if ctx.interrupted in ("cancel", "put_back"):
        pass
    elif ctx.interrupted == "timeout":
        summary = f"TimeoutError: timed out after {ctx.claim.policy.timeout:g} s"
        _spend_try(run, ctx, error, summary)
    elif error is ctx.conflict or isinstance(error, DatabaseAway | DispatchConflict | LeaseLost):
        _interrupt(run, ctx, error)
    elif isinstance(error, Suspension):
        run.awaits = error.ordinals
        run.reason = storable(ctx, str(error))
    elif isinstance(error, Release):
        _release(run, ctx, error)
    elif isinstance(error, Held | Hold) and hasattr(error, "limit"):
        run.held_by = error.limit
        run.delay = error.seconds
        run.reason = storable(ctx, error.reason)
        return Outcome(ctx.claim, ctx, run, error if isinstance(error, Hold) else None, error)
    else:
        _spend_try(run, ctx, error, describe_error(error))
    return Outcome(ctx.claim, ctx, run, None, error)


def outcome_of_misfit(claim: Claim, job_id: int, misfit: Misfit) -> Outcome:
    """Arguments that only a later release may know wait a day for one. Others fail at once."""
    run = _begin(claim, job_id, 0)
    if misfit.may_be_newer and run.retrying_for < NEWER_WORKER_PATIENCE:
        run.held_by = NEWER_WORKER
        run.delay = NEWER_WORKER_POLL
        run.retrying_for += NEWER_WORKER_POLL
        run.reason = escaped(f"waits for a newer worker, since {misfit}")
    else:
        run.became = "rejected"
        run.failures += 1
        run.error = escaped(str(misfit))
    return Outcome(claim, None, run, None, misfit)


async def record(db: EngineDatabase, process: int, outcomes: Sequence[Outcome]) -> set[int]:
    """Returns the ids that became what their runs say: their claim stood, and nobody cancelled."""
    for outcome in outcomes:
        if outcome.hold:
            await _hold_limit(db, process, outcome.run, outcome.hold)
    runs = msgspec.json.encode([outcome.run for outcome in outcomes]).decode()
    accepted, cancelled = await db.fetchone(sql.settle, process, runs)
    return set(accepted).difference(cancelled)


def _begin(claim: Claim, job_id: int, ran: float) -> UnsuccessfulRun:
    earlier = claim.earlier_runs.get(job_id, FIRST_RUN)
    retrying_for = earlier.retrying_for + ran
    return UnsuccessfulRun(job_id, claim.started_at, "waiting", earlier.failures, retrying_for)


def _spend_try(run: UnsuccessfulRun, ctx: Context, error: BaseException, summary: str) -> None:
    spec = ctx.job.__jobspec__
    policy = ctx.claim.policy
    run.failures += 1
    run.error = storable(ctx, summary)
    run.traceback = storable(ctx, format_traceback(error), MAX_TRACEBACK)
    run.breakers = spec.limits or None
    is_out_of_tries = isinstance(error, Fail) or 0 < policy.tries <= run.failures
    is_out_of_time = spec.retry_for is not None and run.retrying_for >= spec.retry_for
    run.became = "failed" if is_out_of_tries or is_out_of_time else "retrying"
    backoff = policy.backoff[min(run.failures, len(policy.backoff)) - 1]
    run.delay = backoff * (1 + JITTER * random.random())
    run.retrying_for += run.delay


def _interrupt(run: UnsuccessfulRun, ctx: Context, error: BaseException) -> None:
    """Trouble that the whole process had is free. What keeps hitting one job is its own doing."""
    claim = ctx.claim
    interruptions = claim.earlier_runs.get(ctx.id, FIRST_RUN).interruptions + 1
    if claim.services.engine.trouble_at > claim.asked_at:
        interruptions = 0
    if interruptions > FREE_INTERRUPTIONS:
        summary = f"interrupted {interruptions} times in a row: {describe_error(error)}"
        _spend_try(run, ctx, error, summary)
        return
    run.interruptions = interruptions
    run.delay = (1 if isinstance(error, DatabaseAway) else 0.1) * (1 + random.random() / 2)
    run.reason = storable(ctx, f"it was interrupted: {describe_error(error)}")


def _release(run: UnsuccessfulRun, ctx: Context, release: Release) -> None:
    retry_for = ctx.job.__jobspec__.retry_for
    run.reason = release.reason and storable(ctx, release.reason)
    run.delay = release.delay
    if retry_for is not None:
        # Time in line does not count, so a release without any delay would never use it up.
        run.delay = max(run.delay, LEAST_BOUNDED_RELEASE)
        if run.retrying_for >= retry_for:
            run.became = "failed"
            run.error = f"still releasing itself after its retry_for of {retry_for:g} s"
            run.error += f": {run.reason}" if run.reason else ""
    run.retrying_for += run.delay


async def _hold_limit(db: EngineDatabase, process: int, run: UnsuccessfulRun, hold: Hold) -> None:
    prefix = f"limit {hold.limit} is held: "
    reason = (run.reason or "").removeprefix(prefix)  # this may be a second try at recording it
    claim = (run.id, process, run.started_at)
    held = await db.fetchrow(sql.hold, *claim, hold.limit, reason, hold.seconds)
    if held and held["seconds"] is not None:
        run.delay = held["seconds"]
        run.reason = prefix + reason
    elif held and run.became != "failed":
        run.became = "failed"
        run.failures += 1
        run.error = f"it tried to hold the limit {hold.limit}, which no process has defined"


def chunk_outcomes(returned: Any, size: int) -> list[BaseException | None]:
    """What `handle_many` returned, as one outcome for each job."""
    if returned is None:
        return [None] * size
    if not isinstance(returned, list | tuple) or len(returned) != size:
        raise TypeError(f"handle_many must return nothing, or a list of {size} outcomes")
    if not all(outcome is None or isinstance(outcome, BaseException) for outcome in returned):
        raise TypeError("each outcome that handle_many returns must be None or an exception")
    return list(returned)


def storable(ctx: Context, text: str, limit: int = MAX_ERROR) -> str:
    return escaped(ctx.mask(str(text)), limit)
