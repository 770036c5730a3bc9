"""Whether a bulk retry stalls the workers."""

import statistics
from time import perf_counter

import anyio

from benchmarks.dashboard.host import Host, Ping
from postbox.database import Queries

sql = Queries(__file__)


async def retry_all(host: Host) -> None:
    """A probe job is queued and awaited over and over, on the same worker that gets the retried
    jobs.
    """
    waits: list[float] = []

    async def probe() -> None:
        while True:
            began = perf_counter()
            await host.box.result(
                await host.box.dispatch(Ping(number=0), queue="probe", priority=1)
            )
            waits.append((perf_counter() - began) * 1000)
            await anyio.sleep(0.02)

    await host.box.queues.resume("drain")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(probe)
        began = perf_counter()
        body = {"action": "retry", "matching": {"state": ["failed"]}}
        async with host.browser.post("/api/job-actions", json=body) as response:
            retried = (await response.json())["jobs"]
            took = perf_counter() - began
        tasks.cancel_scope.cancel()
    left = await host.box.db.fetchval(sql.left)
    print(f"retried {retried:,} jobs in {took:.1f} s, by when {retried - left:,} of them had run")
    print(
        f"{len(waits)} probes meanwhile: median {statistics.median(waits):.0f} ms, "
        f"slowest {max(waits):.0f} ms"
    )
    while await host.box.db.fetchval(sql.left):
        await anyio.sleep(0.2)
