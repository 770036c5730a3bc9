"""Runs work once in the caller's task, without the queue: `dispatch_sync` and the `sync` mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from postbox.queues.context import Context
from postbox.queues.definition.registry import Registry
from postbox.queues.dispatch.statements import run_in_rounds
from postbox.queues.errors import Suspended
from postbox.queues.flows import Flow, MemberOutcome, Work, results_of
from postbox.queues.job import Job, Middleware
from postbox.queues.running.calls import call_for, call_hook
from postbox.queues.running.claim import Claim, InlineRun, Services
from postbox.queues.running.outcomes import chunk_outcomes
from postbox.queues.running.tracebacks import describe_error
from postbox.queues.steps.journal import current_step


class InlineRunner:
    def __init__(
        self, services: Services, registry: Registry, middleware: Sequence[Middleware]
    ) -> None:
        self._services = services
        self._registry = registry
        self._middleware = middleware

    async def run_all(self, work: Sequence[Work]) -> list[int]:
        """Nothing is stored, so every id is 0."""
        for item in work:
            await self.run(item)
        return [0] * len(work)

    async def run(self, work: Work) -> list[Any]:
        """Returns the result of every job that ran. An exception runs `failed`, and is raised."""
        outcomes: list[MemberOutcome] = []
        await self._run_member(work, [], outcomes)
        return results_of(outcomes)

    async def _run_member(
        self, work: Work, earlier: list[MemberOutcome], outcomes: list[MemberOutcome]
    ) -> None:
        """Adds to `outcomes`, also when it raises."""
        if isinstance(work, Flow):
            await self._run_flow(work, earlier, outcomes)
            return
        name = work.__jobspec__.name
        try:
            result = await self._run_job(work, earlier)
        except Exception as error:
            outcomes.append(MemberOutcome(0, name, "failed", error=describe_error(error)))
            raise
        outcomes.append(MemberOutcome(0, name, "succeeded", result))

    async def _run_job(self, job: Job, earlier: list[MemberOutcome]) -> Any:
        spec = job.__jobspec__
        inline = InlineRun(earlier)
        policy = self._registry.policy(spec, spec.queue)
        ctx = Context(0, job, Claim(self._services, spec.queue, policy, inline=inline))
        try:
            result = await self._call_to_its_end(job, ctx)
            if ctx.writes:
                async with ctx.transaction() as connection:
                    await run_in_rounds(connection, [ctx.writes])
        except Exception as error:
            if "failed" in spec.hooks:
                await call_hook(job, ctx, describe_error(error))
            raise
        await self.run_all(inline.follow_ups)
        if result is None and ctx.result:
            return msgspec.json.decode(ctx.result)
        return result

    async def _call_to_its_end(self, job: Job, ctx: Context) -> Any:
        """Raises what has halted its steps. A step that runs it is none of its own."""
        outside = current_step.set(None)
        result = None
        error = None
        try:
            result = await self._call(job, ctx)
        except (Suspended, BaseExceptionGroup) as raised:
            error = raised
        finally:
            current_step.reset(outside)
        outcome = ctx.journal.end(error) if ctx.journal else error
        if outcome:
            raise outcome
        return result

    async def _call(self, job: Job, ctx: Context) -> Any:
        call = call_for(job.__jobspec__, self._middleware)
        if not job.chunk:
            return await call(job, ctx)
        (error,) = chunk_outcomes(await call([job], ctx), 1)
        if error:
            raise error
        return None

    async def _run_flow(
        self, flow: Flow, earlier: list[MemberOutcome], outcomes: list[MemberOutcome]
    ) -> None:
        own: list[MemberOutcome] = []
        failure = None

        async def call_back(which: str) -> None:
            if which in flow.callbacks:
                await self._run_job(flow.callbacks[which], earlier + own)

        for place, member in enumerate(flow.members):
            try:
                before = earlier + own if flow.kind == "chain" else earlier
                await self._run_member(member, before, own)
            except Exception as error:
                if not flow.allow_failures:
                    own += _cancelled(flow.members[place + 1 :])
                if failure is None:
                    failure = error
                    await call_back("catch")
                if not flow.allow_failures:
                    break
        outcomes += own
        if failure is None:
            await call_back("then")
        await call_back("finally")
        if failure and not flow.allow_failures:
            raise failure


def _cancelled(members: Sequence[Work]) -> Iterator[MemberOutcome]:
    for member in members:
        if isinstance(member, Flow):
            yield from _cancelled(member.members)
        else:
            name = member.__jobspec__.name
            yield MemberOutcome(0, name, "cancelled", error="its flow was stopped")
