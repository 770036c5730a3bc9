"""Commits outcomes, through a gatherer for each sort, so that none waits for a slower one."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from operator import attrgetter
from time import monotonic
from typing import Any

from postbox.database import Connection, Queries
from postbox.queues import hooks
from postbox.queues.context import Context
from postbox.queues.definition.spec import Misfit
from postbox.queues.dispatch.arguments import encode_result
from postbox.queues.dispatch.statements import run_in_rounds
from postbox.queues.errors import DatabaseAway, Fail, LeaseLost
from postbox.queues.events import Events
from postbox.queues.running.claim import Claim, Services
from postbox.queues.running.observing import end_others, end_successes
from postbox.queues.running.outcomes import (
    Outcome,
    chunk_outcomes,
    outcome_of,
    outcome_of_misfit,
    record,
)
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import BRIEF, CONTENTION, EngineDatabase
from postbox.queues.runtime.gatherer import RETRY_AFTER, Gatherer
from postbox.queues.worker.claims import ClaimKey
from postbox.queues.worker.lanes import Lane, QueueSlots
from postbox.queues.worker.ranges import by_claim, ranges_of
from postbox.queues.worker.status import DatabaseStatus

sql = Queries(__file__)
log = logging.getLogger("postbox.job")
LONGEST_TIMEOUT = 2_000_000  # seconds that PostgreSQL accepts
SHARED_WRITES_TIMEOUT = 1  # seconds for all the statements of a group, before it is split
_lane_of = attrgetter("claim.lane")


class Recorder:
    def __init__(
        self,
        services: Services,
        background: Background,
        events: Events,
        status: DatabaseStatus,
        *,
        recorded: Callable[[Iterable[Lane], bool], None],
        moved_on: Callable[[], None],
        worth_waiting_for: Callable[[], int],
    ) -> None:
        """`recorded` gets the lanes whose outcomes have committed, and whether that queued more."""
        self._gates = services.limiter.gates
        self._events = events
        self._status = status
        self._recorded = recorded
        self._halting: dict[int, Outcome] = {}

        def gatherer(write: Any, give_up: Any) -> Gatherer[Any]:
            return Gatherer(
                services.engine,
                background,
                write=write,
                give_up=give_up,
                key=_lane_of,
                moved_on=moved_on,
                worth_waiting_for=worth_waiting_for,
            )

        self.successes: Gatherer[Context] = gatherer(self._write_successes, self._keep_trying)
        self._completed: Gatherer[Context] = gatherer(self._write_completed, self._keep_trying)
        self._with_writes: Gatherer[Context] = gatherer(self._write_with_writes, self._fail_try)
        self._others: Gatherer[Outcome] = gatherer(self._write_others, self._keep_trying)
        self._gatherers = (self.successes, self._completed, self._with_writes, self._others)

    @property
    def pending(self) -> int:
        """Outcomes that have yet to commit, without those that are held up apart."""
        return sum([each.pending for each in self._gatherers])

    @property
    def is_idle(self) -> bool:
        return not self.pending and not any(each.set_apart for each in self._gatherers)

    def held_up(self, lane: Lane) -> int:
        return sum([each.set_apart[lane] for each in self._gatherers if each.set_apart])

    def may_halt_flow(self, queues: Collection[QueueSlots]) -> bool:
        """Whether a failure on these queues is about to commit, and may halt a flow."""
        for outcome in self._halting.values():
            lane = outcome.claim.lane
            if lane.slots in queues and lane not in self._others.set_apart:
                return True
        return False

    def claims(self) -> Iterator[ClaimKey]:
        for ctx in (*self.successes, *self._completed, *self._with_writes):
            yield from ((job_id, ctx.claim.started_at) for job_id in ctx.ids)
        for outcome in self._others:
            yield outcome.run.id, outcome.run.started_at

    def add(self, ctx: Context, result: Any, error: BaseException | None, seconds: float) -> None:
        """Takes what a handler call returned or raised."""
        if ctx.members:
            self._add_chunk(ctx, ctx.members, result, error, seconds)
            return
        if result is not None:
            try:
                ctx.result = encode_result(result)
            except Exception as refusal:
                error = _unstorable(refusal)
        if ctx.journal:
            error = ctx.journal.end(error)
        if ctx.completed:
            self._add_completed(ctx, error)
        elif error is not None:
            self._add_outcome(outcome_of(ctx, error, seconds - ctx.paused_seconds))
        elif ctx.writes:
            self._add_with_writes(ctx)
        else:
            self.successes.add(ctx, len(ctx.result or b""))

    def put_back(self, ctx: Context) -> None:
        """For a call that has not started."""
        for member in ctx.members or (ctx,):
            member.interrupted = "put_back"
            self._add_outcome(outcome_of(member, InterruptedError(), 0))

    def add_misfit(self, claim: Claim, job_id: int, misfit: Misfit) -> None:
        self._add_outcome(outcome_of_misfit(claim, job_id, misfit))

    def _add_chunk(
        self,
        ctx: Context,
        members: list[Context],
        result: Any,
        error: BaseException | None,
        seconds: float,
    ) -> None:
        errors = [error] * len(members)
        if error is None:
            try:
                errors = chunk_outcomes(result, len(members))
            except TypeError as refusal:
                errors = [_unstorable(refusal)] * len(members)
        if ctx.writes and all(each is None for each in errors):
            self._add_with_writes(ctx)
            return
        for member, its_error in zip(members, errors, strict=True):
            member.conflict = ctx.conflict
            if ctx.completed:
                self._add_completed(member, its_error)
            elif its_error is not None:
                self._add_outcome(outcome_of(member, its_error, seconds - ctx.paused_seconds))
            elif ctx.writes:
                # They are the whole chunk's, so this job runs again without those that failed.
                self.put_back(member)
            else:
                self.successes.add(member)

    def _add_completed(self, ctx: Context, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            ctx.log.warning("raised %s after it had completed", type(error).__name__)
        self._completed.add(ctx, len(ctx.result or b""))

    def _add_with_writes(self, ctx: Context) -> None:
        size = sum([statement.size for statement in ctx.writes or ()])
        self._with_writes.add(ctx, size + len(ctx.result or b""))
        ctx.deadline = 0  # from its first wait for a lock, it has its timeout once more

    def _add_outcome(self, outcome: Outcome) -> None:
        run = outcome.run
        if outcome.hold:  # no more calls from here while the hold commits
            self._gates[outcome.hold.limit].close(RETRY_AFTER)
        if outcome.claim.in_flows and run.became in ("failed", "rejected"):
            self._halting[id(outcome)] = outcome
        if outcome.ctx and outcome.ctx.reported:
            outcome.claim.lane.note_progress()
        self._others.add(outcome, len(run.traceback or ""))

    async def _write_successes(self, runs: list[Context], db: EngineDatabase) -> None:
        claims, had_flows = await db.run(_succeed, runs)
        self._count_successes(runs, claims, had_flows)

    async def _write_completed(self, runs: list[Context], db: EngineDatabase) -> None:
        claims, had_flows = await db.run(_succeed, runs, sql.succeed_if_completed)
        self._count_successes(runs, claims, had_flows)

    async def _write_with_writes(self, calls: list[Context], db: EngineDatabase) -> None:
        is_patient = db.timeouts is not BRIEF
        claims = await db.run(_succeed_with_writes, calls, is_patient, atomic=True)
        self._count_successes(calls, claims, True)

    async def _write_others(self, outcomes: list[Outcome], db: EngineDatabase) -> None:
        accepted = await record(db, outcomes[0].claim.process or 0, outcomes)
        for outcome in outcomes:
            self._halting.pop(id(outcome), None)
            if outcome.run.id in accepted:
                self._count_other(outcome)
        if hooks.carriers or hooks.listeners:
            end_others(outcomes, accepted)
        self._recorded(set(map(_lane_of, outcomes)), True)

    def _keep_trying(self, items: list[Any], error: Exception) -> bool:
        if isinstance(error, DatabaseAway):
            self._status.report(error)
        elif not isinstance(error, CONTENTION):
            self._status.report(error, "an outcome cannot be recorded yet")
        return False

    def _fail_try(self, calls: list[Context], error: Exception) -> bool:
        """An error in a job's own statements is that job's failure."""
        if isinstance(error, DatabaseAway):
            return self._keep_trying(calls, error)
        (ctx,) = calls
        if isinstance(error, CONTENTION):
            ctx.deadline = ctx.deadline or monotonic() + ctx.claim.lane.timeout
            if monotonic() < ctx.deadline:
                return False
        for member in ctx.members or calls:
            member.interrupted = None
            self._add_outcome(outcome_of(member, error, 0))
        return True

    def _count_successes(
        self, calls: list[Context], claims: dict[Claim, list[Context]], queued_more: bool
    ) -> None:
        if hooks.carriers or hooks.listeners:
            end_successes(calls, claims)
        is_heard = self._events.wanted("succeeded")
        for claim, runs in claims.items():
            claim.lane.counts.succeeded += len(runs)
            if is_heard:
                for ctx in runs:
                    self._events.emit("succeeded", ctx, None)
        self._recorded([claim.lane for claim in claims], queued_more)

    def _count_other(self, outcome: Outcome) -> None:
        claim, ctx, run, *_ = outcome
        if run.became == "retrying":
            claim.lane.counts.retried += 1
            _log(outcome, logging.WARNING, "job retrying: %s", run.error)
        elif run.became != "waiting":
            claim.lane.counts.failed += 1
            _log(outcome, logging.ERROR, "job failed: %s", run.error)
        elif run.interruptions is not None or ctx is None:
            _log(outcome, logging.WARNING, "job put back: %s", run.reason)
        if ctx and run.became != "waiting":
            self._events.emit(run.became, ctx, run.error)


async def _succeed(
    connection: Connection, runs: list[Context], query: str = sql.succeed
) -> tuple[dict[Claim, list[Context]], bool]:
    """Returns the runs whose claims stood, and whether any was in a flow."""
    claims = by_claim(runs)
    rows = await connection.fetch(query, runs[0].claim.process, *ranges_of(claims))
    accepted, accepted_at, had_flows = rows[0]
    if accepted is not None:
        stood = set(zip(accepted, accepted_at, strict=True))
        claims = {
            claim: [ctx for ctx in its_runs if (ctx.id, claim.started_at) in stood]
            for claim, its_runs in claims.items()
        }
    return claims, had_flows


async def _succeed_with_writes(
    connection: Connection, calls: list[Context], is_patient: bool
) -> dict[Claim, list[Context]]:
    """The writes go first: they may be slow, and a success locks its flow."""
    seconds: float = SHARED_WRITES_TIMEOUT
    if is_patient:
        seconds = min(calls[0].claim.lane.timeout, LONGEST_TIMEOUT)
        await connection.execute(sql.bound_statements, max(1, round(seconds * 1000)))
    try:
        async with asyncio.timeout(seconds):  # the server bounds each statement, but not their sum
            await run_in_rounds(connection, [ctx.writes or () for ctx in calls])
    except TimeoutError:
        raise TimeoutError(f"its on_success passed the timeout of {seconds:g} s") from None
    if is_patient:
        await connection.execute(sql.bound_statements, 0)
    runs = [member for ctx in calls for member in ctx.members or (ctx,)]
    claims, _ = await _succeed(connection, runs)
    if sum(map(len, claims.values())) < len(runs):
        raise LeaseLost("its claim no longer stands")  # which rolls the writes back
    return claims


def _unstorable(refusal: Exception) -> Fail:
    """Running the job again would only repeat its effects."""
    return Fail(f"the handler finished, but what it returned cannot be stored: {refusal}")


def _log(outcome: Outcome, level: int, message: str, detail: str | None) -> None:
    """Not through `ctx.log`, since the job has the error or the reason stored already."""
    if log.isEnabledFor(level):
        extra: dict[str, object] = {"job_id": outcome.run.id, "job": outcome.claim.lane.name}
        if outcome.ctx:
            extra["attempt"] = outcome.ctx.attempt
        log.log(level, message, detail, extra=extra)
