"""200 collectors scrape 20,000 profiles, and a tenth of the profiles' first leases are
abandoned.
"""

import argparse
import statistics
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import anyio
import uvloop

from benchmarks.collectors.server import running_server
from postbox.database import Queries
from postbox.handlers.instagram.standin.collector import ScriptedCollector
from postbox.handlers.instagram.standin.site import Account, Post

sql = Queries(__file__)

COLLECTORS = 200
LEASE = timedelta(seconds=10)


def made_up_account(number: int, posts: int) -> Account:
    day = datetime(2024, 1, 1, tzinfo=UTC)
    return Account(
        id=str(number),
        username=f"user{number}",
        full_name=f"User {number}",
        biography=f"Baking topic{number % 500} and topic{number % 7000} with @friend{number}",
        followers=number,
        links=[f"https://shop.example/{number}"],
        posts=[
            Post(id=f"{number}-{n}", taken_at=day + timedelta(n), caption="A loaf", likes=n)
            for n in range(posts)
        ],
    )


class Run:
    def __init__(self, profiles: int) -> None:
        self.unstored = profiles
        self.done = anyio.Event()
        self.lease_seconds: list[float] = []
        self.answer_seconds: list[float] = []
        self.expiries: defaultdict[int, list[datetime]] = defaultdict(list)
        self.abandoned: list[tuple[ScriptedCollector, dict[str, Any]]] = []

    async def collect(self, collector: ScriptedCollector) -> None:
        while True:
            started = time.perf_counter()
            if jobs := await collector.lease():
                self.lease_seconds.append(time.perf_counter() - started)
            for job in jobs or await collector.lease(wait=20):
                await self._work(collector, job)

    async def _work(self, collector: ScriptedCollector, job: dict[str, Any]) -> None:
        self.expiries[job["id"]].append(datetime.fromisoformat(job["lease_expires_at"]))
        if job["payload"]["handle"].endswith("0") and len(self.expiries[job["id"]]) == 1:
            self.abandoned.append((collector, job))
            return
        started = time.perf_counter()
        status = await collector.answer(job)
        self.answer_seconds.append(time.perf_counter() - started)
        assert status == 200, status
        self.unstored -= 1
        if not self.unstored:
            self.done.set()

    def overlaps(self) -> int:
        """Leases that began before the one before them had ended."""
        return sum(
            later - LEASE < earlier
            for ends in self.expiries.values()
            for earlier, later in pairwise(ends)
        )


async def main(profiles: int, posts: int) -> None:
    accounts = {
        f"user{number}": made_up_account(number, posts) for number in range(1, profiles + 1)
    }
    async with running_server(f"[collectors]\npace = 0\nlease = {LEASE.seconds}") as server:
        collectors = await server.collectors(COLLECTORS, accounts)
        run = Run(profiles)
        await server.db.execute(sql.seed, profiles)
        await server.db.execute("select postbox.dispatch('QueueInstagramDailyScrapes')")
        started = time.perf_counter()
        async with anyio.create_task_group() as tasks:
            for collector in collectors:
                tasks.start_soon(run.collect, collector)
            await run.done.wait()
            tasks.cancel_scope.cancel()
        seconds = time.perf_counter() - started
        late = {await collector.answer(job) for collector, job in run.abandoned}
        [stored] = await server.db.fetch(sql.stored)

    lease, answer = (
        statistics.quantiles(times, n=20)[-1] * 1000
        for times in (run.lease_seconds, run.answer_seconds)
    )
    print(f"{profiles / seconds:.0f} scrapes a second, of {posts} posts each")
    print(f"p95: lease {lease:.0f} ms, completion {answer:.0f} ms")
    print(
        f"{len(run.abandoned)} leases abandoned, whose late results got {late}; "
        f"{run.overlaps()} overlapping leases"
    )
    print(f"stored: {dict(stored)}")
    assert (tuple(stored), late, run.overlaps()) == (
        (profiles, profiles, profiles * posts),
        {409},
        0,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", type=int, default=20_000)
    parser.add_argument("--posts", type=int, default=12)
    uvloop.run(main(**vars(parser.parse_args())))
