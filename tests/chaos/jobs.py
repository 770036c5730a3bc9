"""The chaos run's jobs, and its worker process: jobs.py URL FOLDER SABOTAGE. Each handler logs its start and end."""

import asyncio
import logging
import os
import signal
import sys
import time
from contextlib import contextmanager

import uvloop

from postbox import Job, Limit, Postbox
from postbox.queues import context
from postbox.queues.worker.liveness.lease import Lease

LEASE = 2
RATE, AT_ONCE = 40, 3
LIMITS = {"rate": Limit(rate=RATE, per=1), "at-once": Limit(concurrency=AT_ONCE)}


class Logged(Job):
    tries = 1
    timeout = 0
    backoff = 0

    @classmethod
    @contextmanager
    def logged(cls, ctx):
        def log(event):
            os.write(
                ctx.deps,
                "".join(
                    f"{event} {cls.__name__} {job} {time.monotonic()}\n" for job in ctx.ids
                ).encode(),
            )

        log("start")
        try:
            yield
        except BaseException:
            log("abort")
            raise
        log("end")


class Plain(Logged):
    seconds: float = 0

    async def handle(self, ctx):
        with self.logged(ctx):
            if self.seconds:
                await asyncio.sleep(self.seconds)


class Flaky(Logged):
    tries = 2

    async def handle(self, ctx):
        with self.logged(ctx):
            if ctx.attempt == 1:
                raise ValueError("the first try always fails")


class Effect(Logged):
    async def handle(self, ctx):
        with self.logged(ctx):
            await asyncio.sleep(0.2)
            async with ctx.transaction(complete=True):
                await ctx.db.execute("insert into effects values ($1)", ctx.id)


class Unique(Plain):
    key: int
    unique = True


class Rated(Plain):
    limits = ("rate",)


class Scarce(Plain):
    limits = ("at-once",)


class Chunked(Logged):
    chunk = 25

    @classmethod
    async def handle_many(cls, jobs, ctx):
        with cls.logged(ctx):
            await asyncio.sleep(0.001)


class Link(Plain):
    flow: int
    label: str


JOBS = [Plain, Flaky, Effect, Unique, Rated, Scarce, Chunked, Link]


async def main(url, folder, sabotage):
    if sabotage == "fencing":
        context.sql.fence = "select cardinality($1::bigint[]), $2::bigint, $3::timestamptz"
        Lease.safe = True
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    log = os.open(f"{folder}/{os.getpid()}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    async with Postbox.connect(url, jobs=JOBS, limits=LIMITS, deps=log, pool_size=4) as box:
        await box.work(concurrency=300, stop=stop, lease=LEASE, grace=0.1, poll=0.25)


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    uvloop.run(main(*sys.argv[1:]))
