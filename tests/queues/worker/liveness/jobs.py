"""Jobs that misuse their process, and a worker process for them: jobs.py URL OPTIONS."""

import asyncio
import ctypes
import json
import sys
import threading
import time
from contextlib import suppress

import uvloop

from postbox import Job, Postbox
from postbox.queues.worker import shutdown, slots
from tests.queues.process_jobs import Waits, note


class HoldsInterpreter(Job):
    seconds: int
    tries = 1

    def handle(self, ctx):
        ctx.wait(note, ctx)
        ctypes.PyDLL(None).sleep(self.seconds)


class BlocksThread(Job):
    def handle(self, ctx):
        ctx.wait(note, ctx)
        threading.Event().wait()


class BlocksLoop(Job):
    timeout = 0.1
    tries = 1

    async def handle(self, ctx):
        time.sleep(600)


class Behind(Job):
    timeout = 600
    tries = 1

    async def handle(self, ctx):
        await asyncio.Event().wait()


class NeverGivesIn(BlocksLoop):
    async def handle(self, ctx):
        while True:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()


JOBS = [Waits, HoldsInterpreter, BlocksThread, BlocksLoop, Behind, NeverGivesIn]


async def main(url, options):
    async with Postbox.connect(url, jobs=JOBS, pool_size=3) as box:
        await box.work(**options)


if __name__ == "__main__":
    slots.SWALLOWED_CANCELLATIONS = 3
    shutdown.FLUSH_TIMEOUT = 0.5
    uvloop.run(main(sys.argv[1], json.loads(sys.argv[2])))
