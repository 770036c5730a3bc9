"""Delays in milliseconds, and dispatch rates."""

import asyncio
import statistics
import time
from functools import partial

from benchmarks.engine.support import Noop, fresh_box, working
from postbox import chain


async def pickup(server):
    async with fresh_box(server) as box, working(box):
        sent = []
        for n in range(120):
            await asyncio.sleep(0.02)
            sent.append(time.monotonic())
            await box.dispatch(Noop(n=n))
        await asyncio.sleep(0.1)
        return 1_000 * statistics.median(
            [started - at for at, started in zip(sent, box.deps, strict=True)][20:]
        )


async def next_link(server):
    async with fresh_box(server) as box, working(box):
        await box.result(await box.dispatch(chain(*(Noop(n=n) for n in range(300)))))
        return 1_000 * statistics.median(
            later - first for first, later in zip(box.deps, box.deps[1:], strict=False)
        )


async def producers(server, with_worker):
    """Single dispatches a second from 50 tasks. Without a worker nothing is notified."""

    async def produce(box):
        for n in range(200):
            await box.dispatch(Noop(n=n))

    async with (
        fresh_box(server) as box,
        working(box) if with_worker else asyncio.timeout(None),
    ):
        await asyncio.gather(*(produce(box) for _ in range(50)))
        began = time.monotonic()
        await asyncio.gather(*(produce(box) for _ in range(50)))
        return 10_000 / (time.monotonic() - began)


class Long(Noop):
    async def handle(self, ctx):
        ctx.deps.append(time.monotonic())
        if self.n < 0:
            await asyncio.sleep(60)


async def behind_long_jobs(server):
    """A worker that has claimed ahead turns to long jobs.

    How long until an idle one has the rest?
    """
    async with fresh_box(server, Long) as box:
        await box.dispatch_many(Long(n=n) for n in [*range(20_000), *range(-20, 100)])
        busy = asyncio.create_task(box.work(concurrency=20))
        while len(box.deps) < 20_020:
            await asyncio.sleep(0.001)
        async with working(box):
            while len(box.deps) < 20_120:
                await asyncio.sleep(0.001)
        busy.cancel()
        await asyncio.wait([busy])
        return 1_000 * (box.deps[-1] - box.deps[20_019])


DELAYS = {
    "pickup, ms": pickup,
    "a chain's next link, ms": next_link,
    "short jobs behind long ones, ms": behind_long_jobs,
    "50 producers, no worker": partial(producers, with_worker=False),
    "50 producers and a worker": partial(producers, with_worker=True),
}
