"""Runs work in the caller's task, once and without the queue: `dispatch_sync`, and the `sync` mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from postbox.queues.context import Claim, Context
from postbox.queues.flows import Flow, Work
from postbox.queues.job import Job
from postbox.queues.outcomes import chunk_outcomes, describe_error
from postbox.queues.worker.calls import call_for, call_hook

if TYPE_CHECKING:
    from postbox.queues.box import Postbox


async def run_all_inline(box: Postbox, work: Sequence[Work]) -> list[int]:
    """Nothing is stored, so every id is 0."""
    for item in work:
        await run_inline(box, item, [])
    return [0] * len(work)


async def run_inline(box: Postbox, work: Work, earlier: list[Any]) -> list[Any]:
    """Returns the result of every job that ran. An exception runs `failed`, and then reaches the caller."""
    return (
        await _run_flow(box, work, earlier)
        if isinstance(work, Flow)
        else [await _run_job(box, work, earlier)]
    )


async def _run_job(box: Postbox, job: Job, earlier: list[Any]) -> Any:
    kind = job.__kind__
    ctx = Context(
        0,
        job,
        Claim(box, kind.queue, box.registry.policy(kind, kind.queue), earlier_results=earlier),
    )
    call = call_for(kind, box.middleware)
    try:
        if not job.chunk:
            return await call(job, ctx)
        (error,) = chunk_outcomes(await call([job], ctx), 1)
        if error:
            raise error
    except Exception as error:
        if kind.has_hook:
            await call_hook(job, ctx, describe_error(error))
        raise


async def _run_flow(box: Postbox, flow: Flow, earlier: list[Any]) -> list[Any]:
    results: list[Any] = []
    failure = None

    async def call_back(which: str) -> None:
        if which in flow.callbacks:
            await _run_job(box, flow.callbacks[which], earlier + results)

    for member in flow.members:
        try:
            results += await run_inline(
                box, member, earlier + results if flow.kind == "chain" else earlier
            )
        except Exception as error:
            if failure is None:
                failure = error
                await call_back("catch")
            if not flow.allow_failures:
                break
    if failure is None:
        await call_back("then")
    await call_back("finally")
    if failure and not flow.allow_failures:
        raise failure
    return results
