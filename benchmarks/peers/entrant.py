"""A Python queue's side of the comparison: entrant.py QUEUE URL. graphile.mjs answers the same
orders.

It reads one order a line, and answers each with one number: bulk N, single N queue N jobs; the
seconds that took work SLOTS WAIT start a worker; the time at which it handled its first job
handled, repeats how many jobs it has handled, and how many of them again listen SLOTS start a
worker that notes when it handles each job ping N queue N jobs that carry the time, with pauses
delay SHARE that quantile of the pings' delays, in seconds
"""

import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial

import uvloop

BULK = 5_000
handled = []
stamps = []
plan = {"wait": 0, "listening": False}


async def handle(number):
    if plan["listening"] or not handled:
        stamps.append(time.monotonic())
    handled.append(number)
    if plan["wait"]:
        await asyncio.sleep(plan["wait"])


async def postbox(url, stack):
    from postbox import Job, Postbox

    class Empty(Job):
        number: int

        async def handle(self, ctx):
            await handle(self.number)

    box = await stack.enter_async_context(Postbox.connect(url, jobs=[Empty]))
    await box.migrate()
    return (
        lambda number: box.dispatch(Empty(number=number)),
        lambda numbers: box.dispatch_many(Empty(number=number) for number in numbers),
        lambda slots: box.work(concurrency=slots),
    )


async def pgqueuer(url, stack):
    import asyncpg
    from pgqueuer import AsyncpgDriver, Queries, QueueManager

    sending, working = [Queries(AsyncpgDriver(await asyncpg.connect(url))) for _ in range(2)]
    if not await sending.driver.fetch("select from pg_tables where tablename = 'pgqueuer'"):
        await sending.install()
    manager = QueueManager(working)

    @manager.entrypoint("empty")
    async def empty(job):
        await handle(json.loads(job.payload)["number"])

    def add_many(numbers):
        payloads = [json.dumps({"number": number}).encode() for number in numbers]
        return sending.enqueue(["empty"] * len(payloads), payloads, [0] * len(payloads))

    return (
        lambda number: add_many([number]),
        add_many,
        lambda slots: manager.run(timedelta(seconds=1), slots // 2, max_concurrent_tasks=slots),
    )


class Orders:
    def __init__(self, add, add_many, work):
        self.add = add
        self.add_many = add_many
        self.run = work

    async def bulk(self, count):
        for first in range(0, count, BULK):
            await self.add_many(range(first, min(first + BULK, count)))

    async def single(self, count):
        for number in range(count):
            await self.add(-1 - number)

    async def work(self, slots, wait):
        plan.update(wait=wait, worker=asyncio.create_task(self.run(slots)))
        while not stamps:
            await asyncio.sleep(0.01)
        return stamps[0]

    async def handled(self):
        return len(handled)

    async def repeats(self):
        return len(handled) - len(set(handled))

    async def listen(self, slots):
        plan.update(listening=True, worker=asyncio.create_task(self.run(slots)))

    async def ping(self, count):
        for _ in range(count):
            await self.add(time.monotonic_ns() // 1_000)
            await asyncio.sleep(0.03)

    async def delay(self, share):
        delays = sorted([at - sent / 1e6 for at, sent in zip(stamps, handled, strict=True)][20:])
        return delays[int(len(delays) * share)]


async def main(name, url):
    async with AsyncExitStack() as stack:
        orders = Orders(*await {"postbox": postbox, "pgqueuer": pgqueuer}[name](url, stack))
        await asyncio.get_running_loop().connect_read_pipe(
            partial(asyncio.StreamReaderProtocol, lines := asyncio.StreamReader()), sys.stdin
        )
        async for line in lines:
            order, *numbers = line.decode().split()
            began = time.monotonic()
            answer = await getattr(orders, order)(*map(json.loads, numbers))
            print(time.monotonic() - began if answer is None else answer, flush=True)


uvloop.run(main(*sys.argv[1:]))
