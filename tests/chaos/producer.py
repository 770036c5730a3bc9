"""Dispatches the chaos run's jobs. A dispatch that was not acknowledged is not counted."""

import asyncio
import itertools

from postbox import batch, chain
from tests.chaos import jobs
from tests.chaos.servers import AWAY, eventually


class Producer:
    def __init__(self, box, evidence, rng):
        self.box = box
        self.turn = asyncio.Lock()
        """Whoever holds it stops the steady dispatching."""
        self._evidence = evidence
        self._rng = rng
        self._serials = itertools.count(1)

    def serials(self, count):
        return list(itertools.islice(self._serials, count))

    def make(self, kind, count=1, **arguments):
        return [kind(serial=serial, **arguments) for serial in self.serials(count)]

    async def submit(self, work):
        """Waits for a primary first, since a dispatch that is repeated may be stored twice."""
        await eventually(lambda: self.box.db.fetchval("select not pg_is_in_recovery()"))
        await self.box.dispatch_many(work)
        self._evidence.accepted.update(job.serial for job in work)

    async def run(self, job_count, fault_count):
        """Spreads the jobs over the faults."""
        evidence = self._evidence
        per_fault = job_count / max(fault_count, 1)
        rounds = 0
        while len(evidence.accepted) < job_count or len(evidence.faults) < fault_count:
            behind = per_fault * (len(evidence.faults) + 1) - len(evidence.accepted)
            size = max(10, int(min(behind, 2 * per_fault) / 3))
            work = self._steady(size) + (self._rare() if rounds % 40 == 0 else [])
            unique = self.make(jobs.Unique, key=self._rng.randrange(3), seconds=0.2)
            (flow,) = self.serials(1)
            try:
                async with self.turn:
                    await self.box.dispatch_many([*work, *unique, self._flow(flow)])
            except AWAY:
                pass
            else:
                evidence.accepted.update(job.serial for job in work)
                evidence.flows.append(flow)
                rounds += 1
            await asyncio.sleep(0.2)

    def _steady(self, size):
        return [
            *self.make(jobs.Plain, seconds=0.3),
            *self.make(jobs.Flaky),
            *self.make(jobs.Scarce, seconds=0.03),
            *self.make(jobs.Rated, 2),
            *self.make(jobs.Keyed, 3, key=self._rng.randrange(10), seconds=0.03),
            *self.make(jobs.Blocking, 5),
            *self.make(jobs.Effect, 5),
            *self.make(jobs.BlockingEffect),
            *self.make(jobs.OnSuccess, 5),
            *self.make(jobs.ChildEffect, 2),
            *self.make(jobs.Chunked, size // 10),
            *self.make(jobs.Plain, size - size // 10),
        ]

    def _rare(self):
        """Jobs that cost much, and bursts that press on the limits."""
        return [
            *self.make(jobs.Large, 8),
            *self.make(jobs.ThreadOverrun, 2),
            *self.make(jobs.ChildOverrun),
            *self.make(jobs.Rated, 2 * jobs.RATE),
            *self.make(jobs.Keyed, 4, key=-1, seconds=0.5),
            *self.make(jobs.Scarce, 3 * jobs.AT_ONCE, seconds=0.3),
        ]

    def _flow(self, flow):
        def link(label):
            return self.make(jobs.Link, flow=flow, label=label)[0]

        middle = batch(
            link("b"),
            chain(link("c"), link("d")),
            then=link("then"),
            catch=link("catch"),
            finally_=link("finally"),
        )
        return chain(link("a"), middle, link("e"))
