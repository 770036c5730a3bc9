"""The chaos run's jobs. Each has a serial number, since ids come round again, and logs its runs."""

import asyncio
import os
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from postbox import Job, Limit

LEASE = 2
RATE = 40
AT_ONCE = 3
LIMITS = {"rate": Limit(rate=RATE, per=1), "at-once": Limit(concurrency=AT_ONCE)}
LOG_VARIABLE = "CHAOS_LOG"  # the path of the worker's log, which its children share
EFFECT = "insert into effects values ($1)"


@cache
def log_file():
    return os.open(os.environ[LOG_VARIABLE], os.O_WRONLY | os.O_CREAT | os.O_APPEND)


@contextmanager
def logged(*jobs):
    """Logs the start and the end of a run, and gives a function to log more."""
    began = time.monotonic()

    def log(event):
        now = time.monotonic()
        lines = (f"{event} {type(job).__name__} {job.serial} {began} {now}\n" for job in jobs)
        os.write(log_file(), "".join(lines).encode())

    log("start")
    try:
        yield log
    except BaseException:
        log("abort")
        raise
    log("end")


class Logged(Job):
    serial: int

    tries = 1
    timeout = 0
    backoff = 0


class Plain(Logged):
    seconds: float = 0

    async def handle(self, ctx):
        with logged(self):
            if self.seconds:
                await asyncio.sleep(self.seconds)


class Flaky(Logged):
    tries = 2

    async def handle(self, ctx):
        with logged(self):
            fail_first_try(ctx)


class Unique(Plain):
    key: int

    unique = True
    unique_by = ("key",)


class Keyed(Plain):
    key: int

    without_overlapping = ("key",)


class Rated(Plain):
    limits = ("rate",)


class Scarce(Plain):
    limits = ("at-once",)


class Chunked(Logged):
    chunk = 25

    @classmethod
    async def handle_many(cls, jobs, ctx):
        with logged(*jobs):
            await asyncio.sleep(0.001)


class Link(Plain):
    flow: int
    label: str


class Large(Logged):
    async def handle(self, ctx):
        with logged(self):
            return large_result(self.serial)


class Blocking(Logged):
    def handle(self, ctx):
        with logged(self):
            time.sleep(0.02)


class Writer(Logged):
    """Commits its serial number exactly once. A server's timeout may fail its own statements."""

    tries = 0


class Effect(Writer):
    async def handle(self, ctx):
        with logged(self):
            await asyncio.sleep(0.2)
            async with ctx.transaction(complete=True):
                await ctx.db.execute(EFFECT, self.serial)


class BlockingEffect(Writer):
    def handle(self, ctx):
        with logged(self), ctx.transaction(complete=True):
            ctx.db.execute(EFFECT, self.serial)


class OnSuccess(Writer):
    async def handle(self, ctx):
        with logged(self):
            ctx.on_success(EFFECT, self.serial)
            ctx.on_success(Receipt(serial=-self.serial))
            await asyncio.sleep(0.05)
            fail_first_try(ctx)


class ChildEffect(Writer):
    process = True

    def handle(self, ctx):
        with logged(self):
            ctx.on_success(EFFECT, self.serial)


class Receipt(Plain):
    """Queued by the success of the job whose serial number is the negative of its own."""


class ThreadOverrun(Logged):
    """Its first try goes on past its timeout."""

    tries = 0  # a frozen worker times out later tries too
    timeout = 0.2
    LINGER = 0.2

    def handle(self, ctx):
        with logged(self):
            if ctx.attempt == 1:
                while not ctx.interrupted:
                    time.sleep(0.02)
                time.sleep(self.LINGER)
                raise InterruptedError


class ChildOverrun(ThreadOverrun):
    """On its first try, a process that it starts logs beats until something kills it."""

    process = True

    def handle(self, ctx):
        with logged(self) as log:
            if ctx.attempt > 1:
                return
            if not os.fork():
                for _ in range(300):
                    log("beat")
                    time.sleep(0.02)
                os._exit(0)
            os.wait()


class Probe(Logged):
    """Runs until its gate is opened, so that a fault can be aimed at it. See `probes.Probes`."""

    fault: str
    gate: str

    priority = 10

    async def handle(self, ctx):
        with logged(self):
            while not Path(self.gate, "open").exists():
                await asyncio.sleep(0.03)
            await self.finish(ctx)
            return self.serial

    async def finish(self, ctx):
        pass


class WritingProbe(Probe):
    tries = 0

    async def finish(self, ctx):
        async with ctx.transaction(complete=True):
            await ctx.db.execute(EFFECT, self.serial)


class Scheduled(Job):
    schedule = "* * * * * *"  # each second
    priority = 10

    async def handle(self, ctx):
        pass


class UniqueScheduled(Scheduled):
    unique = True


def fail_first_try(ctx):
    if ctx.attempt == 1:
        raise ValueError("the first try always fails")


def large_result(serial):
    return f"{serial:010}" * 90_000


JOBS = [
    *(Plain, Flaky, Unique, Keyed, Rated, Scarce, Chunked, Link, Large, Blocking),
    *(Effect, BlockingEffect, OnSuccess, ChildEffect, Receipt, ThreadOverrun, ChildOverrun),
    *(Probe, WritingProbe, Scheduled, UniqueScheduled),
]
