"""Calls the hooks for a worker's runs. A lane comes here only if the process has hooks."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from contextvars import copy_context
from typing import Any

from postbox.masking import Masker
from postbox.queues import hooks
from postbox.queues.context import NO_BOUND, Context, timeout_paused
from postbox.queues.hooks import Run, RunEnd, RunOutcome
from postbox.queues.running.claim import Claim
from postbox.queues.running.outcomes import Outcome

log = logging.getLogger("postbox.hooks")


class Observation:
    """A run's own context variables, in which the hooks are entered, heard and left."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._entered = ExitStack()
        self.variables = copy_context()

    def restore(self, carried: dict[str, Any]) -> None:
        for name, carrier in hooks.carriers.items():
            manager = self.variables.run(carrier.restore, carried.get(name), self._run)
            self.variables.run(self._entered.enter_context, manager)

    def end(self, outcome: RunOutcome, error: BaseException | None = None) -> None:
        ending = RunEnd(self._run, outcome, error)
        for listener in hooks.listeners:
            self._call(listener, ending)
        self._call(self._entered.close)

    def _call(self, hook: Callable[..., object], *args: object) -> None:
        try:
            self.variables.run(hook, *args)
        except Exception:
            log.exception("a hook raised at the end of job %s", self._run.id)


async def observe(job: object, ctx: Context, proceed: Callable[[], Awaitable[object]]) -> object:
    """The outermost middleware. A chunk's handler gets the variables of its first job."""
    members = ctx.members or [ctx]
    mask = ctx.mask
    observations = [Observation(_run_of(member, mask)) for member in members]
    ctx.claim.observations.update(zip(ctx.ids, observations, strict=True))
    if not hooks.carriers:
        return await proceed()

    with timeout_paused(ctx, NO_BOUND):
        carried = await asyncio.gather(*map(_load, members))
    for observation, values in zip(observations, carried, strict=True):
        observation.restore(values)
    with ExitStack() as undoing:
        for variable, value in observations[0].variables.items():
            undoing.callback(variable.reset, variable.set(value))
        return await proceed()


def end_successes(calls: Iterable[Context], stood: dict[Claim, list[Context]]) -> None:
    """`stood` has the runs whose success was accepted."""
    accepted = {ctx for runs in stood.values() for ctx in runs}
    for call in calls:
        for ctx in call.members or (call,):
            if observation := ctx.claim.observations.pop(ctx.id, None):
                observation.end("succeeded" if ctx in accepted else "abandoned")


def end_others(outcomes: Iterable[Outcome], accepted: set[int]) -> None:
    for outcome in outcomes:
        run = outcome.run
        observation = outcome.claim.observations.pop(run.id, None)
        if run.became == "rejected":
            observation = Observation(_rejected_run(outcome))
        if observation is None:  # it never started
            continue
        if run.id not in accepted:
            observation.end("abandoned")
        elif run.became == "waiting":
            observation.end("waiting")
        else:
            became: RunOutcome = "retrying" if run.became == "retrying" else "failed"
            observation.end(became, _error_of(outcome))


def _load(ctx: Context) -> Awaitable[dict[str, Any]]:
    """A `failed` or `cancelled` hook gets what was carried to its job."""
    job: Any = ctx.job
    is_hook = job.__jobspec__.owner is not type(job)
    return ctx.claim.services.carried.load(job.id if is_hook else ctx.id)


def _run_of(ctx: Context, mask: Masker) -> Run:
    spec = ctx.job.__jobspec__
    has_secrets = bool(spec.owner.__jobspec__.secret)
    return Run(ctx.id, spec.name, ctx.queue, ctx.attempt, ctx.job, has_secrets, mask)


def _rejected_run(outcome: Outcome) -> Run:
    claim = outcome.claim
    spec = claim.lane.spec
    return Run(
        id=outcome.run.id,
        name=spec.name,
        queue=claim.queue,
        attempt=outcome.run.failures,
        job=None,
        has_secrets=bool(spec.owner.__jobspec__.secret),
        mask=claim.services.box.mask,
    )


def _error_of(outcome: Outcome) -> BaseException | None:
    """A timeout has the stack of the cancellation, which shows where the handler was."""
    error = outcome.error
    if error is None or outcome.ctx is None or outcome.ctx.interrupted != "timeout":
        return error
    timeout = TimeoutError(f"timed out after {outcome.claim.policy.timeout:g} s")
    return timeout.with_traceback(error.__traceback__)
