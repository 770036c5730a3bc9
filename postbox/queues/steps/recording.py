"""Takes one step of a running job from its beginning to its record."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NoReturn, Protocol, TypeVar

from postbox.masking import Masker
from postbox.queues.errors import (
    DatabaseAway,
    DispatchConflict,
    DispatchError,
    Fail,
    Held,
    Hold,
    LeaseLost,
    Release,
)
from postbox.queues.running.claim import Claim
from postbox.queues.running.job_database import JobDatabase, Transaction
from postbox.queues.running.tracebacks import describe_error, escaped
from postbox.queues.runtime.gatherer import RETRY_AFTER
from postbox.queues.steps import values
from postbox.queues.steps.journal import Journal, Kind, Step

Result = TypeVar("Result")
# These say "not now", and are no outcome of the step that raises them.
POSTPONING = (DatabaseAway, DispatchConflict, Held, Hold, LeaseLost, Release)


class RunningJob(Protocol):
    """What steps use of a `Context`."""

    id: int
    claim: Claim
    interrupted: str | None
    completed: bool
    conflict: Exception | None
    database: JobDatabase | None

    @property
    def mask(self) -> Masker: ...

    def _journal(self) -> Journal: ...

    def _timeout_paused(self) -> AbstractContextManager[None]: ...


async def begin(job: RunningJob, kind: Kind, name: str) -> Step:
    journal = job._journal()
    claim = job.claim
    if job.completed:
        raise RuntimeError(f"step {name!r} comes too late: the job has already completed")
    if job.interrupted:
        journal.halt(InterruptedError(f"job {job.id} has stopped: {job.interrupted}"))
    if not journal.is_loaded:
        await journal.load(partial(persist, job, claim.services.steps.load, job.id))
    step = journal.begin(kind, name)
    if step.is_over:
        return step
    step.job = job.id
    step.process = claim.process
    step.claimed_at = claim.started_at
    try:
        while journal.unwritten:
            earlier = journal.unwritten[0]
            await _record(job, earlier)
            journal.unwritten = [each for each in journal.unwritten if each is not earlier]
    except BaseException:
        cut_off(job, step)
        raise
    return step


async def finish(job: RunningJob, step: Step) -> None:
    """For a step that has its value."""
    try:
        await _store(job, step)
    except BaseException as error:
        if job.interrupted and isinstance(error, asyncio.CancelledError):
            await _store(job, step)  # in its moment to clean up, or the next run would call it
        cut_off(job, step)
        raise
    job._journal().close(step)


async def fail(job: RunningJob, step: Step, error: Exception, encoded: str | None = None) -> None:
    """`encoded` is the error, if a blocking handler has written it."""
    journal = job._journal()
    is_postponed = job.interrupted or _postpones(job, error)
    try:
        if not is_postponed:
            _set_error(job, step, error, encoded)
            await _store(job, step)
        if not job.interrupted and not open_transaction(job):  # the others may need its locks
            await journal.let_others_finish()
    except BaseException:
        if not is_postponed:
            journal.unwritten.append(step)
        raise
    finally:
        if is_postponed:
            journal.postponed_by = error
        journal.close(step)


def cut_off(job: RunningJob, step: Step) -> None:
    """If the handler cancelled the step and goes on, as after `asyncio.timeout`, it timed out."""
    journal = job._journal()
    step.seconds = journal.seconds_in(step)
    _set_error(job, step, TimeoutError("the step was cancelled"))
    journal.unwritten.append(step)
    journal.close(step)


def roll_back(job: RunningJob, steps: list[Step], error: BaseException) -> None:
    """For the steps that had finished in a transaction."""
    if not steps:
        return
    journal = job._journal()
    if not isinstance(error, Exception):
        error = TimeoutError("the step was cancelled")
    if _postpones(job, error):
        journal.postponed_by = error
    else:
        _set_error(job, steps[0], error)
        journal.roll_back(steps)


def refuse(job: RunningJob, step: Step, problem: Exception) -> NoReturn:
    """The step has had its effect, so the handler must not take this for the step's own error."""
    journal = job._journal()
    journal.close(step)
    journal.halt(Fail(f"step {step.name!r} finished, but its result cannot be stored: {problem}"))


def unreadable(job: RunningJob, step: Step, problem: Exception) -> NoReturn:
    cause = describe_error(problem)
    job._journal().halt(ValueError(f"step {step.name!r} cannot be read back: {cause}"))


def open_transaction(job: RunningJob) -> Transaction | None:
    return job.database.innermost if job.database else None


async def persist(
    job: RunningJob, call: Callable[..., Awaitable[Result | None]], *args: Any
) -> Result:
    """Waits out an outage, and ends the run on any other trouble, which is not the handler's."""
    while True:
        try:
            answer = await call(*args)
        except DatabaseAway as error:
            if job.interrupted:
                job._journal().halt(error)
            with job._timeout_paused():
                await asyncio.sleep(RETRY_AFTER)
        except DispatchError:  # a refusal of what the handler asked for
            raise
        except Exception as error:
            job._journal().halt(error)
        else:
            if answer is None or answer is False:
                job._journal().halt(LeaseLost(f"job {job.id} is no longer claimed by this process"))
            return answer


async def _store(job: RunningJob, step: Step) -> None:
    """In a transaction, that happens at its commit."""
    step.seconds = job._journal().seconds_in(step)
    if transaction := open_transaction(job):
        transaction.steps.append(step)
    else:
        await _record(job, step)


async def _record(job: RunningJob, step: Step) -> None:
    if step.process is not None:
        await persist(job, job.claim.services.steps.record, step)
    job._journal().note_stored(step)


def _postpones(job: RunningJob, error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(_postpones(job, each) for each in error.exceptions)
    return isinstance(error, POSTPONING) or error is job.conflict


def _set_error(job: RunningJob, step: Step, error: Exception, encoded: str | None = None) -> None:
    mask = job.mask
    step.error = escaped(mask(describe_error(error)))
    step.value = values.masked(encoded or values.encode_error(error), mask.within)
