"""What open dashboards and a bulk retry cost the workers."""

import asyncio
import statistics
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter

import anyio

from benchmarks.dashboard.host import Host, Ping
from postbox.database import Queries

sql = Queries(__file__)
# Each is a page's seconds between refreshes, and its requests.
OPEN_PAGES = [
    *[(5, ["/api/overview", "/api/metrics"])] * 4,
    *[(5, ["/api/overview"])] * 2,
    *[(5, ["/api/overview", "/api/jobs?limit=50"])] * 2,
    (10, ["/api/metrics", "/api/metrics/jobs"]),
    (15, ["/api/failures"]),
]
WATCHED_SECONDS = 30
DRAINED, PAIRS = 150_000, 4


@asynccontextmanager
async def dashboards(host: Host, count: int) -> AsyncIterator[None]:
    async def watch(place: int, every: int, paths: list[str]) -> None:
        await anyio.sleep(every * (place * 0.37 % 1))
        while True:
            await asyncio.gather(*map(host.get, paths))
            await anyio.sleep(every)

    async with anyio.create_task_group() as tasks:
        for place, (every, paths) in enumerate(OPEN_PAGES[:count]):
            tasks.start_soon(watch, place, every, paths)
        yield
        tasks.cancel_scope.cancel()


async def time_watching(host: Host) -> None:
    """Steadier than comparing drains, and a bound on what they can lose. It needs Linux."""

    async def cpu_seconds() -> dict[int, float]:
        pids = [host.pid, *await host.box.db.fetchval(sql.backends)]
        return {pid: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9 for pid in pids}

    for count, seconds in ((0, WATCHED_SECONDS / 3), (10, WATCHED_SECONDS)):
        before = await cpu_seconds()
        async with dashboards(host, count):
            await anyio.sleep(seconds)
        used = {pid: (spent - before.get(pid, 0)) / seconds for pid, spent in (await cpu_seconds()).items()}
        own = used.pop(host.pid)
        print(f"{count:2} dashboards: {own:.1%} of a core in the service, {sum(used.values()):.1%} in PostgreSQL")


async def compare_drains(host: Host) -> None:
    rates: dict[int, list[float]] = {0: [], 10: []}
    await _drain(host)  # warms up
    for count in (0, 10, 10, 0) * (PAIRS // 2):
        rates[count].append(await _drain(host, count))
    for count, its in rates.items():
        print(f"{count:2} dashboards: {statistics.mean(its):,.0f} jobs a second ({min(its):,.0f} to {max(its):,.0f})")
    print(f"cost: {1 - statistics.mean(rates[10]) / statistics.mean(rates[0]):.1%} (target: under 5%)")


async def retry_all(host: Host) -> None:
    """A probe job is queued and awaited over and over, on the same worker that gets the retried jobs."""
    waits: list[float] = []

    async def probe() -> None:
        while True:
            began = perf_counter()
            await host.box.result(await host.box.dispatch(Ping(number=0), queue="probe", priority=1))
            waits.append((perf_counter() - began) * 1000)
            await anyio.sleep(0.02)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(probe)
        began, body = perf_counter(), {"action": "retry", "matching": {"state": ["failed"]}}
        async with host.browser.post("/api/job-actions", json=body) as response:
            retried, took = (await response.json())["jobs"], perf_counter() - began
        tasks.cancel_scope.cancel()
    left = await host.box.db.fetchval(sql.left)
    print(f"retried {retried:,} jobs in {took:.1f} s, by when {retried - left:,} of them had run")
    print(f"{len(waits)} probes meanwhile: median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms")
    await _until_drained(host)


async def _drain(host: Host, watching: int = 0) -> float:
    box = host.box
    await box.queues.pause("drain")
    await box.db.execute("vacuum postbox.live")
    *_, last = await box.dispatch_many(Ping(number=number) for number in range(DRAINED))
    await box.db.execute("checkpoint")
    async with dashboards(host, watching):
        began = await box.db.fetchval(sql.now)
        await box.queues.resume("drain")
        while not (ended := await box.db.fetchval(sql.finished_at, last)):
            await anyio.sleep(0.2)
    return float(DRAINED / (ended - began).total_seconds())


async def _until_drained(host: Host) -> None:
    while await host.box.db.fetchval(sql.left):
        await anyio.sleep(0.2)
