"""Durable steps: their rate, a message's delay, and what sleeping jobs cost others."""

import argparse
import asyncio
import logging
import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks.engine.delays import pickup
from benchmarks.engine.support import Noop, drain_rate, fill, fresh_box, rate_when_done, working
from postbox import Job, Postbox
from postbox.database import Queries
from postbox.database.private import PrivateServer

sql = Queries(__file__)
ROUNDS = 3
SLOTS = 200
PLAIN_JOBS = 150_000


class Steps(Job):
    count: int

    timeout = 0

    async def handle(self, ctx):
        for number in range(self.count):
            await ctx.step("echo", echo, number)
        ctx.deps.append(time.monotonic())


class Listens(Job):
    async def handle(self, ctx):
        await ctx.receive("word")
        ctx.deps.append(time.monotonic())


class Sleeps(Job):
    async def handle(self, ctx):
        await ctx.sleep("nap", 86_400)


async def echo(number):
    return number


async def step_rate(server, jobs=20_000, steps=5):
    async with fresh_box(server, Steps) as box:
        await fill(box, lambda _: Steps(count=steps), jobs)
        worker = asyncio.create_task(box.work(None, SLOTS))
        rate = await rate_when_done(box, 1, jobs)
        worker.cancel()
        await asyncio.wait([worker])
        return steps * rate


async def wake_delay(server, in_sql):
    """Milliseconds from the start of a send until the handler has the message."""
    async with fresh_box(server, Listens) as box:
        ids = await box.dispatch_many([Listens()] * 120)
        await box.drain()
        sent = []
        async with working(box):
            for job_id in ids:
                await asyncio.sleep(0.02)
                sent.append(time.monotonic())
                await (box.db.execute(sql.send, job_id) if in_sql else box.send(job_id, "word"))
            while len(box.deps) < len(ids):
                await asyncio.sleep(0.01)
        delays = [heard - at for at, heard in zip(sent, box.deps, strict=True)]
        return 1_000 * statistics.median(delays[20:])


async def long_jobs(server):
    """Seconds for one job of 1,000 steps, and for one of 10,000."""
    async with fresh_box(server, Steps) as box, working(box):

        async def seconds(count):
            began = time.monotonic()
            await box.result(await box.dispatch(Steps(count=count)))
            return box.deps[-1] - began

        short = statistics.median([await seconds(1_000) for _ in range(ROUNDS)])
        return short, await seconds(10_000)


async def plain_rate(box):
    box.deps.clear()
    await box.db.execute("vacuum postbox.live")
    await box.db.execute("checkpoint")
    first_id = await box.db.fetchval(sql.next_id)
    await fill(box, count=PLAIN_JOBS)
    async with working(box):
        return await rate_when_done(box, first_id, PLAIN_JOBS)


async def beside_sleepers(server, sleepers):
    """Plain jobs a second without and with the sleepers, and the MiB that these cost the worker.

    Two databases take turns, so that both meet the same state of the disk.
    """
    async with fresh_box(server) as alone:
        await alone.db.execute("create database sleepers")
        async with Postbox.connect(server.url("sleepers"), jobs=[Noop, Sleeps], deps=[]) as box:
            await box.migrate()
            for each in (alone, box):
                await plain_rate(each)
            memory = resident_mib()
            job_id = await box.dispatch(Sleeps())
            await box.drain()
            await box.db.execute(sql.copy_sleeper, job_id, sleepers - 1)
            await box.db.execute("vacuum")
            rates = [(await plain_rate(alone), await plain_rate(box)) for _ in range(7)]
    without, beside = map(statistics.median, zip(*rates, strict=True))
    return without, beside, resident_mib() - memory


def resident_mib():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


async def warm_up(server):
    """A new server is slow until it has made its log files."""
    async with fresh_box(server) as box:
        await fill(box)
        await drain_rate(box)


async def main(server, sleepers):
    await warm_up(server)
    rate = statistics.median([await step_rate(server) for _ in range(ROUNDS)])
    print(f"steps a second, in jobs of 5 on {SLOTS} slots: {rate:,.0f}")

    plain = await pickup(server)
    print(f"pickup of a job: {plain:.2f} ms")
    for how, in_sql in (("box.send", False), ("postbox.send in SQL", True)):
        delay = await wake_delay(server, in_sql)
        print(f"wake-up by {how}: {delay:.2f} ms, {delay / plain:.1f} times the pickup")

    short, long = await long_jobs(server)
    print(f"a job of 1,000 steps: {short:.2f} s; of 10,000: {long:.2f} s, {long / short:.1f} times")

    alone, beside, memory = await beside_sleepers(server, sleepers)
    print(f"plain jobs a second: {alone:,.0f}")
    print(f"beside {sleepers:,} sleeping jobs: {beside:,.0f}, or {beside / alone:.0%}")
    print(f"the worker's memory for them: {memory:+.1f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("--sleepers", type=int, default=1_000_000)
    args = parser.parse_args()
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        private = PrivateServer(Path(folder, "postgres"))
        with private.running():
            uvloop.run(main(private, args.sleepers))
