"""One worker of the chaos run: worker.py URL FOLDER [SABOTAGE...].

To see where one hangs, send it SIGUSR1 for its stack, or SIGUSR2 for its tasks.
"""

import asyncio
import faulthandler
import logging
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import uvloop

from postbox import Postbox
from tests.chaos import jobs, probes, sabotage


async def main(url, folder, *sabotages):
    os.environ[jobs.LOG_VARIABLE] = f"{folder}/{os.getpid()}.log"
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, print_tasks)
    async with Postbox.connect(
        url,
        jobs=jobs.JOBS,
        limits=sabotage.limits(sabotages),
        middleware=[probes.mark_runs, *sabotage.middleware(sabotages)],
        pool_size=4,
    ) as box:
        await box.work(
            concurrency=300, children=2, stop=stop, lease=jobs.LEASE, grace=0.1, poll=0.25
        )


def print_tasks():
    stacks = Counter()
    for task in asyncio.all_tasks():
        places = []
        step = task.get_coro()
        while frame := getattr(step, "cr_frame", None):
            places.append(f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}")
            step = step.cr_await
        stacks[" > ".join(places)] += 1
    for stack, count in stacks.items():
        print(f"  {count} tasks at {stack}", file=sys.stderr)


if __name__ == "__main__":
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    logging.disable(logging.ERROR)
    uvloop.run(main(*sys.argv[1:]))
