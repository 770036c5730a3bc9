"""Commits outcomes. It flushes at once when idle and gathers while a statement is under way, so no timer adds delay."""

from __future__ import annotations

import asyncio
import logging
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import asyncpg
import msgspec

from postbox.database import Queries
from postbox.queues.arguments import encode_result
from postbox.queues.context import Claim, Context
from postbox.queues.errors import DatabaseAway, Fail
from postbox.queues.link import Link
from postbox.queues.outcomes import Setback, chunk_outcomes, setback_for

if TYPE_CHECKING:
    from postbox.queues.box import Postbox
    from postbox.queues.worker.tracks import Lane

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")
RETRY_AFTER = 0.25
_id_of, _lane_of = attrgetter("id"), attrgetter("claim.lane")


@dataclass(eq=False)
class Flush:
    process: int
    results: dict[int, msgspec.Raw] = field(default_factory=dict)
    succeeded: list[Context] = field(default_factory=list)
    setbacks: list[tuple[Claim, Context | None, Setback]] = field(default_factory=list)
    completed: list[Context] = field(default_factory=list)  # in their own transaction
    halts_flow: bool = field(
        default=False, kw_only=True
    )  # it may cancel jobs that have not started

    def __len__(self) -> int:
        return len(self.succeeded) + len(self.setbacks) + len(self.completed)

    def halves(self) -> tuple[Flush, Flush]:
        """Each part is halved, and odd ones out go to either side in turn."""
        parts: list[list[Any]] = [self.succeeded, self.setbacks, self.completed]
        before = (0, len(self.succeeded), len(self.succeeded) + len(self.setbacks))
        left, right = (
            [part[(side + n) % 2 :: 2] for part, n in zip(parts, before, strict=True)]
            for side in (0, 1)
        )
        return Flush(self.process, self.results, *left), Flush(self.process, self.results, *right)


class Recorder:
    def __init__(
        self,
        box: Postbox,
        recorded: Callable[[set[Lane], bool], None],
        report: Callable[[Exception], None],
    ) -> None:
        self._report = report
        self._box = box
        self._recorded = recorded
        self._next = Flush(0)
        self._under_way: set[Flush] = set()
        self._blocked: asyncio.Queue[Flush] = asyncio.Queue()
        self._work = asyncio.Event()
        self.succeeded = self._next.succeeded
        """Once it has an entry, a flush is on its way, and plain successes may be appended directly."""

    @property
    def pending(self) -> int:
        return len(self._next) + sum(map(len, self._under_way))

    @property
    def halts_flow(self) -> bool:
        return self._next.halts_flow or any(flush.halts_flow for flush in self._under_way)

    def ids(self) -> Iterator[int]:
        for flush in (self._next, *self._under_way):
            yield from map(_id_of, flush.succeeded)
            yield from (setback.id for _, _, setback in flush.setbacks)

    def begin(self, process: int) -> None:
        """Outcomes from now on belong to this process id."""
        self._next = Flush(process)
        self.succeeded = self._next.succeeded

    def add(self, ctx: Context, result: Any, error: BaseException | None, seconds: float) -> None:
        members = ctx.members or [ctx]
        errors = [error] * len(members)
        try:
            if error is None and ctx.members:
                errors = chunk_outcomes(result, len(members))
            elif result is not None:
                self._next.results[ctx.id] = encode_result(result)
        except Exception as refusal:  # running it again would only repeat its effects
            errors = [
                Fail(f"the handler finished, but what it returned cannot be stored: {refusal}")
            ] * len(members)
        for member, failure in zip(members, errors, strict=True):
            if ctx.completed:
                self._next.completed.append(member)
                if isinstance(failure, Exception):
                    member.log.warning("raised %s after it had completed", type(failure).__name__)
            elif failure is None:
                self.succeeded.append(member)
            else:
                setback = setback_for(member, failure, seconds - ctx.excused)
                self._add_setback(ctx.claim, member, setback)
                if (
                    setback.hold and setback.held_by
                ):  # no more calls from here while the hold commits
                    self._box.limits.gates[setback.held_by].close(RETRY_AFTER)
        self._work.set()

    def reject(self, claim: Claim, job_id: int, reason: str) -> None:
        self._add_setback(claim, None, Setback(job_id, claim.started_at, "reject", 0, error=reason))
        self._work.set()

    async def run(self) -> None:
        while True:
            await self._work.wait()
            await asyncio.sleep(
                0
            )  # so that the claim for the freed slots, which jobs wait on, is sent first
            self._work.clear()
            flush = self._next
            self.begin(flush.process)
            self._under_way.add(flush)
            await self._commit(flush, self._box.links.outcomes)

    async def run_blocked(self) -> None:
        """Outcomes that met a lock or an error wait here, apart from the rest."""
        while True:
            await self._commit(await self._blocked.get(), self._box.links.blocked_outcomes)

    def _add_setback(self, claim: Claim, ctx: Context | None, setback: Setback) -> None:
        self._next.setbacks.append((claim, ctx, setback))
        self._next.halts_flow |= claim.in_flows and (
            setback.kind in ("fail", "reject") or setback.retry_for is not None
        )

    async def _commit(self, flush: Flush, link: Link) -> None:
        while True:
            try:
                await self._send(flush, link)
                self._under_way.remove(flush)
                return
            except DatabaseAway as error:
                self._report(error)
                await asyncio.sleep(RETRY_AFTER)
            except asyncpg.PostgresError as error:
                self._set_apart(flush, error)
                return

    def _set_apart(self, flush: Flush, error: asyncpg.PostgresError) -> None:
        flush.halts_flow = False
        self._recorded(set(), False)
        if len(flush) == 1:
            log.warning("an outcome cannot be recorded yet: %s", self._box.mask(str(error)))
            asyncio.get_running_loop().call_later(1, self._blocked.put_nowait, flush)
            return
        self._under_way.remove(flush)
        for half in flush.halves():
            self._under_way.add(half)
            self._blocked.put_nowait(half)

    async def _send(self, flush: Flush, link: Link) -> None:
        """Each part is struck from the flush as it commits."""
        if runs := flush.succeeded:
            results = msgspec.json.encode(flush.results).decode() if flush.results else None
            row = await link.fetchrow(sql.succeed, flush.process, *_range_and_rest(runs), results)
            flush.succeeded = []
            if row["accepted"] is not None:
                accepted = set(row["accepted"])
                runs = [ctx for ctx in runs if ctx.id in accepted]
            self._count_successes(runs, row["had_flows"])
        if runs := flush.completed:
            for ctx in runs:
                if ctx.id in flush.results:
                    await link.fetch(
                        sql.keep_result,
                        ctx.id,
                        flush.process,
                        bytes(flush.results[ctx.id]).decode(),
                    )
            flush.completed = []
            self._count_successes(runs, True)
        if setbacks := flush.setbacks:
            encoded = msgspec.json.encode([setback for _, _, setback in setbacks]).decode()
            became = {
                row[0]: row[1] for row in await link.fetch(sql.settle, flush.process, encoded)
            }
            flush.setbacks = []
            for claim, member, setback in setbacks:
                self._count_setback(claim, member, setback, became.get(setback.id))
            self._recorded({claim.lane for claim, _, _ in setbacks}, True)

    def _count_successes(self, runs: list[Context], queued_more: bool) -> None:
        by_lane = Counter(map(_lane_of, runs))
        for lane, count in by_lane.items():
            lane.counts.succeeded += count
        if self._box.events.wanted("succeeded"):
            for ctx in runs:
                self._box.events.emit("succeeded", ctx, None)
        self._recorded(set(by_lane), queued_more)

    def _count_setback(
        self, claim: Claim, ctx: Context | None, setback: Setback, became: str | None
    ) -> None:
        if became not in ("retrying", "failed"):
            return
        claim.lane.counts.retried += became == "retrying"
        claim.lane.counts.failed += became == "failed"
        error = setback.error or "it ran out of time to retry"
        if ctx is None:
            log.error("job failed: %s", error, extra={"job_id": setback.id, "job": claim.lane.name})
            return
        own, level = ctx.log, logging.ERROR if became == "failed" else logging.WARNING
        own.logger.log(
            level, "job %s: %s", became, error, extra=own.extra
        )  # not stored, since the error already is
        self._box.events.emit(became, ctx, error)


def _range_and_rest(runs: list[Context]) -> tuple[int, int, list[int]]:
    """Jobs that were dispatched together mostly end together: the unbroken range around the middle id, and the rest."""
    ids = sorted(map(_id_of, runs))
    places, middle = range(len(ids)), len(ids) // 2
    first = bisect_left(places, ids[middle] - middle, key=lambda place: ids[place] - place)
    end = bisect_right(places, ids[middle] - middle, key=lambda place: ids[place] - place)
    return ids[first], ids[end - 1], ids[:first] + ids[end:]
