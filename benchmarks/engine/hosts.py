"""Real worker processes: the drain rate of several and of `postbox serve`, and how soon work
resumes after a fault.
"""

import asyncio
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.engine.support import JOBS, SLOTS, fill, fill_history, fresh_box, working
from postbox import Job

COMMAND = Path(sys.executable).with_name("postbox")
WORK = ("queue:work", "--quiet")


class Empty(Job):
    n: int

    async def handle(self, ctx):
        pass


class Long(Job):
    async def handle(self, ctx):
        await asyncio.sleep(50)


@contextmanager
def hosts(box, count, *command):
    with tempfile.TemporaryDirectory() as folder:
        settings = (
            f'jobs = ["{__name__}"]\n[http]\nport = 0\n[queues.default]\nconcurrency = {SLOTS}\n'
        )
        Path(folder, "config.toml").write_text(settings)
        environ = os.environ | {
            "DATABASE_URL": box.url,
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        environ["POSTBOX_CREATORS__ENABLED"] = str(command == ("serve",)).lower()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([COMMAND, "migrate"], cwd=folder, env=environ, check=True, **quiet)
        started = [
            subprocess.Popen([COMMAND, *command], cwd=folder, env=environ, **quiet)
            for _ in range(count)
        ]
        try:
            yield started
        finally:
            for process in started:
                process.kill()
                process.wait()


async def until(box, query, *args):
    async with asyncio.timeout(120):
        while not (value := await box.db.fetchval(query, *args)):
            await asyncio.sleep(0.02)
    return value


async def processes(server, count, command=WORK):
    async with fresh_box(server) as box:
        await box.queues.pause("default")
        await fill(box, lambda n: Empty(n=n))
        await box.db.execute("analyze")
        with hosts(box, count, *command):
            await until(box, "select count(*) = $1 from postbox.processes", count)
            await asyncio.sleep(0.5)
            await box.queues.resume("default")
            await drained(box)
        return await rate_in_history(box)


async def in_this_process(server):
    """`box.work`, timed as the commands are."""
    async with fresh_box(server, Empty) as box:
        await fill(box, lambda n: Empty(n=n))
        await box.db.execute("analyze")
        async with working(box):
            await drained(box)
        return await rate_in_history(box)


async def drained(box):
    await until(box, "select not exists (select from postbox.live where id = $1)", JOBS)
    await until(box, "select not exists (select from postbox.live where name = 'Empty')")


async def rate_in_history(box):
    span = (
        "select date_part('epoch', "
        "max(finished_at) - min(started_at)) from postbox.history where name = 'Empty'"
    )
    return JOBS / await box.db.fetchval(span)


async def after_a_kill(server):
    async with fresh_box(server) as box:
        await box.dispatch(Long())
        with hosts(box, 1, *WORK) as (victim,):
            holder = await until(box, "select process from postbox.live")
            with hosts(box, 1, *WORK):
                await until(box, "select count(*) = 2 from postbox.processes")
                await until(
                    box,
                    "select seen_at > clock_timestamp() - interval '0.1 s' from "
                    "postbox.processes where id = $1",
                    holder,
                )
                victim.kill()
                killed = time.monotonic()
                await until(box, "select process <> $1 from postbox.live", holder)
                return time.monotonic() - killed


async def after_an_outage(server):
    """From the moment that the database accepts connections again, after a minute away."""
    async with fresh_box(server) as box:
        with hosts(box, 1, *WORK):
            await box.result(await box.dispatch(Empty(n=0)))
            os.kill(int((server.data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
            await asyncio.sleep(60)
            await asyncio.to_thread(server.start)
            back = time.monotonic()
            await box.result(await box.dispatch(Empty(n=1)))
            return time.monotonic() - back


async def oldest_heartbeat(server):
    """The greatest age that a worker's stored heartbeat reaches while it drains at full speed.

    Its lease is 10 s.
    """
    async with fresh_box(server) as box:
        await fill(box, lambda n: Empty(n=n), 4 * JOBS)
        ages = []
        with hosts(box, 1, *WORK):
            while await box.db.fetchval(
                "select exists (select from postbox.live where id = $1)", 4 * JOBS
            ):
                ages += await box.db.fetch(
                    "select date_part('epoch', clock_timestamp() - seen_at) from postbox.processes"
                )
                await asyncio.sleep(0.05)
        return max(age for (age,) in ages)


async def peak_memory(server, backlog, history):
    async with fresh_box(server) as box:
        await fill(box, lambda n: Empty(n=n), backlog)
        await fill_history(box, history)
        with hosts(box, 1, "serve") as (host,):
            await until(box, "select not exists (select from postbox.live where id = $1)", 100_000)
            return (
                int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{host.pid}/status").read_text())[0])
                / 1_000
            )


MEMORY = {
    f"MB: {backlog:,} waiting, {history:,} done": partial(
        peak_memory, backlog=backlog, history=history
    )
    for backlog, history in ((100_000, 100_000), (1_000_000, 100_000), (100_000, 1_000_000))
}
HOSTS = {"box.work": in_this_process}
HOSTS |= {f"{count} × queue:work": partial(processes, count=count) for count in (1, 2, 4)}
HOSTS["postbox serve"] = partial(processes, count=1, command=("serve",))
RECOVERIES = {
    "oldest heartbeat under load, s": oldest_heartbeat,
    "after a kill, s": after_a_kill,
    "after an outage, s": after_an_outage,
}
