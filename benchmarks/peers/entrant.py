"""A Python queue's side of the comparison: entrant.py QUEUE URL. graphile.mjs answers the same orders.

It reads one order a line, and answers each with one number:
  bulk N, single N   queue N jobs; the seconds that took
  ping N             queue N jobs that carry the time, with pauses
  work N SLOTS WAIT  start a worker; once N jobs have been handled, the time of the first
  delay SHARE        that quantile of the pings' delays, in seconds
"""

import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack
from datetime import timedelta

import uvloop

BULK = 5_000
handled, stamps = [], []
plan = {"wait": 0}


async def handle(number):
    if number > 10**7 or not handled:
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


async def main(name, url):
    add, add_many, work = await {"postbox": postbox, "pgqueuer": pgqueuer}[name](url, _stack := AsyncExitStack())
    while line := await asyncio.to_thread(input):
        order, count, *rest = line.split()
        began = time.monotonic()
        if order == "bulk":
            for first in range(0, int(count), BULK):
                await add_many(range(first, min(first + BULK, int(count))))
        elif order in ("single", "ping"):
            for number in range(int(count)):
                await add(time.monotonic_ns() // 1_000 if order == "ping" else number)
                if order == "ping":
                    await asyncio.sleep(0.03)
        elif order == "work":
            plan.update(wait=float(rest[1]), worker=asyncio.create_task(work(int(rest[0]))))
            while len(handled) < int(count):
                await asyncio.sleep(0.01)
        answer = stamps[0] if order == "work" and stamps else time.monotonic() - began
        if order == "delay":
            delays = sorted([at - sent / 1e6 for at, sent in zip(stamps, handled, strict=True)][20:])
            answer = delays[int(len(delays) * float(count))]
        print(answer, flush=True)


uvloop.run(main(*sys.argv[1:]))
