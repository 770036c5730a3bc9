"""Jobs that leave a trace in the database, and a worker process for them: process_jobs.py URL
OPTIONS.
"""

import asyncio
import json
import os
import signal
import sys
import time

import uvloop

from postbox import Fail, Job, Limit, Postbox
from tests.queues import child_jobs

RUNS = """
    create table runs (job bigint, pid int, at timestamptz default clock_timestamp());
    create table effects (job bigint, pid int);
    create table broken (label text);
    create table go ();
"""
LIMITS = {"rate": Limit(rate=10, per=0.5), "one": Limit(concurrency=1)}


async def note(ctx):
    await ctx.db.execute("insert into runs values ($1, $2)", ctx.id, os.getpid())


class Waits(Job):
    """Runs until the table go has a row."""

    tries = 1

    async def handle(self, ctx):
        await note(ctx)
        while not await ctx.db.fetchval("select count(*) from go"):
            await asyncio.sleep(0.02)
        async with ctx.transaction(complete=True):
            await ctx.db.execute("insert into effects values ($1, $2)", ctx.id, os.getpid())


class HoldsSlot(Waits):
    limits = ("one",)


class Sleeps(Job):
    seconds: float
    blocks: bool = False
    tries = 1

    async def handle(self, ctx):
        await note(ctx)
        time.sleep(self.seconds) if self.blocks else await asyncio.sleep(self.seconds)


class Stuck(Sleeps):
    timeout = 0.1


class Poison(Job):
    retry_for = 7 * 86_400

    async def handle(self, ctx):
        os.kill(os.getpid(), signal.SIGKILL)

    async def failed(self, ctx, error):
        await ctx.db.execute("insert into effects values (0, 0)")


class Rated(Job):
    limits = ("rate",)

    async def handle(self, ctx):
        return time.monotonic()


class Member(Job):
    label: str

    async def handle(self, ctx):
        await note(ctx)
        await asyncio.sleep(0.01)
        if await ctx.db.fetchval("select count(*) from broken where label = $1", self.label):
            raise Fail("broken")


JOBS = [Waits, HoldsSlot, Sleeps, Stuck, Poison, Rated, Member, *child_jobs.JOBS]


async def main(url, options):
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with Postbox.connect(url, jobs=JOBS, limits=LIMITS, pool_size=3) as box:
        await box.work(stop=stop, **options)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], json.loads(sys.argv[2])))
