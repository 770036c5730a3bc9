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


DELAYS = {
    "pickup, ms": pickup,
    "a chain's next link, ms": next_link,
    "50 producers, no worker": partial(producers, with_worker=False),
    "50 producers and a worker": partial(producers, with_worker=True),
}
