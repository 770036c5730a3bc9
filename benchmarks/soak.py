"""A producer and a worker process at a steady rate.

History is kept for a minute, so that its pruning takes part. Each line covers one minute.
"""

import argparse
import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks.engine.hosts import Empty
from benchmarks.engine.support import SLOTS, fresh_box
from postbox import Postbox
from postbox.database.private import PrivateServer

CALLS_A_SECOND = 20
SIZES = (
    "select pg_total_relation_size('postbox.live') / 1e6, "
    "pg_database_size(current_database()) / 1e6"
)
DELAY = "select date_part('epoch', started_at - created_at) from postbox.history where id = any($1)"


async def work(url):
    async with Postbox.connect(url, jobs=[Empty]) as box:
        await box.work(concurrency=SLOTS, history=60)


async def soak(server, rate, minutes):
    async with fresh_box(server) as box:
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.soak", "--work", box.url]
        ) as worker:
            try:
                await box.result(await box.dispatch(Empty(n=0)))
                print(
                    "minute   jobs/s  worker MB  descriptors  live MB  "
                    "database MB  delay p50 ms  p95 ms"
                )
                for minute in range(1, minutes + 1):
                    began = time.monotonic()
                    samples = await produce_for_a_minute(box, rate)
                    achieved = rate * 60 / (time.monotonic() - began)
                    cuts = statistics.quantiles(
                        [1_000 * row[0] for row in await box.db.fetch(DELAY, samples)], n=20
                    )
                    memory = (
                        int(
                            re.findall(
                                r"VmRSS:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text()
                            )[0]
                        )
                        / 1e3
                    )
                    descriptors = len(list(Path(f"/proc/{worker.pid}/fd").iterdir()))
                    live, whole = await box.db.fetchrow(SIZES)
                    figures = f"{memory:10.0f} {descriptors:12} {live:8.0f} {whole:12.0f}"
                    figures += f" {cuts[9]:13.0f} {cuts[18]:7.0f}"
                    print(f"{minute:6} {achieved:8,.0f} {figures}", flush=True)
            finally:
                worker.kill()


async def produce_for_a_minute(box, rate):
    began = time.monotonic()
    jobs = [Empty(n=n) for n in range(rate // CALLS_A_SECOND)]
    last_ids = []
    for call in range(60 * CALLS_A_SECOND):
        last_ids.append((await box.dispatch_many(jobs))[-1])
        await asyncio.sleep(began + (call + 1) / CALLS_A_SECOND - time.monotonic())
    return last_ids


parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
parser.add_argument("--rate", type=int, default=70_000, help="jobs a second")
parser.add_argument("--minutes", type=int, default=20)
parser.add_argument("--work", help=argparse.SUPPRESS)
args = parser.parse_args()
if args.work:
    uvloop.run(work(args.work))
else:
    with (
        tempfile.TemporaryDirectory() as folder,
        (server := PrivateServer(Path(folder, "postgres"))).running(),
    ):
        uvloop.run(soak(server, args.rate, args.minutes))
