"""Measures sequences, debouncing and schedules made at run time.

Run `python -m benchmarks.order`. It takes about a minute, on a private PostgreSQL.
"""

import asyncio
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import uvloop

from benchmarks.engine.support import Noop, drain_rate, fill, fresh_box, working
from postbox.database.private import PrivateServer

JOBS = 50_000
SCHEDULES = 100_000
ROUNDS = 3
COPY_SCHEDULE = """
    insert into postbox.schedules
        (name, job, args, cron, timezone, enabled, configured, next_at, route)
    select 'digest:' || n, job, jsonb_build_object('n', n), cron, timezone, true, false, next_at,
        route
    from postbox.schedules, generate_series(2, $1) n"""


class Entry(Noop):
    account: int

    sequence_by = ("account",)


class Reindex(Noop):
    shop: int

    debounce = 3600
    debounce_by = ("shop",)


def show(what, figure):
    print(f"{what:<66}{figure:>16}", flush=True)


async def timed(awaitable):
    began = time.monotonic()
    await awaitable
    return time.monotonic() - began


async def sequences(server, accounts, count):
    async with fresh_box(server, Entry) as box:
        seconds = await timed(fill(box, lambda n: Entry(n=n, account=n % accounts), count))
        show(f"{count:,} jobs in {accounts:,} sequences: dispatched", f"{count / seconds:,.0f}/s")
        show("  run", f"{await drain_rate(box, count):,.0f}/s")


async def debouncing(server):
    async def produce(first):
        for n in range(first, first + 50):
            await box.dispatch(Reindex(n=n, shop=n % 1000))

    async with fresh_box(server, Reindex) as box:
        seconds = await timed(asyncio.gather(*map(produce, range(0, 2500, 50))))
        show("debounced dispatches, 50 at once", f"{2500 / seconds:,.0f}/s")
        seconds = await timed(fill(box, lambda n: Reindex(n=n, shop=n % 5000), JOBS))
        show("debounced dispatches, 5,000 in a call", f"{JOBS / seconds:,.0f}/s")
        show("  jobs that they left, of 5,000 shops", f"{await count_live(box):,}")


async def count_live(box):
    return await box.db.fetchval("select count(*) from postbox.live")


async def put_schedules(box):
    await box.schedules.put("digest:1", Noop(n=1), cron="0 0 1 1 *")
    await box.db.execute(COPY_SCHEDULE, SCHEDULES)


async def plain_rate(box):
    await box.db.execute("truncate postbox.history")
    await box.db.execute("vacuum postbox.live")
    await fill(box, count=2 * JOBS)
    box.deps.clear()
    return await drain_rate(box, 2 * JOBS)


async def worker_memory(box):
    """The most that Python holds for a worker that is idle for a second, in kB."""
    tracemalloc.start()
    async with working(box):
        await asyncio.sleep(1.2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1000


async def schedules(server):
    async with fresh_box(server) as box:
        rates = {0: [], SCHEDULES: []}
        memory = {}
        for _ in range(ROUNDS):
            for count, its_rates in rates.items():
                await box.db.execute("truncate postbox.schedules")
                if count:
                    await put_schedules(box)
                its_rates.append(await plain_rate(box))
                memory[count] = await worker_memory(box)
        for count, its_rates in rates.items():
            show(f"plain jobs beside {count:,} schedules", f"{median(its_rates):,.0f}/s")
            show("  an idle worker's memory", f"{memory[count]:,.0f} kB")

        await box.db.execute("update postbox.schedules set next_at = postbox.now()")
        seconds = await timed(box.schedules.tick([]))
        show("schedules that are due at once: fired", f"{await count_live(box) / seconds:,.0f}/s")


async def main(server):
    await sequences(server, accounts=1, count=1000)
    await sequences(server, accounts=1000, count=JOBS)
    await sequences(server, accounts=JOBS, count=JOBS)
    await debouncing(server)
    await schedules(server)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        private = PrivateServer(Path(folder, "postgres"))
        with private.running():
            uvloop.run(main(private))
