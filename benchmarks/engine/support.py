import asyncio
import time
from contextlib import asynccontextmanager

from postbox import Job, Postbox
from postbox.database import connect

JOBS = 200_000
SLOTS = 2_000
SUCCEEDED = "select count(*) from postbox.history where id >= $1"
HISTORY = """
    insert into postbox.history
        (id, created_at, started_at, finished_at, process, priority, attempts, part,
         name, queue, args)
    select nextval('postbox.ids'), now(), now(), now(), 1, 0, 1, 0, 'Noop', 'default',
        format('{"n":%s}', n)
    from generate_series(1, $1) n"""


class Noop(Job):
    n: int

    async def handle(self, ctx):
        ctx.deps.append(time.monotonic())


@asynccontextmanager
async def fresh_box(server, *jobs, **options):
    """On a new database. Handlers note their times in `box.deps`."""
    admin = await connect(server.url())
    for statement in (
        "drop database if exists bench with (force)",
        "create database bench",
        "checkpoint",
    ):
        await admin.execute(statement)
    await admin.close()
    async with Postbox.connect(server.url("bench"), jobs=[Noop, *jobs], deps=[], **options) as box:
        await box.migrate()
        yield box


async def fill(box, make=lambda n: Noop(n=n), count=JOBS, **options):
    for first in range(0, count, 5_000):
        await box.dispatch_many(map(make, range(first, min(first + 5_000, count))), **options)


async def fill_history(box, count):
    await box.db.execute(HISTORY, count)
    await box.db.execute("vacuum")
    await box.db.execute("checkpoint")


@asynccontextmanager
async def working(box, queues=None):
    worker = asyncio.create_task(box.work(queues, SLOTS))
    try:
        yield
    finally:
        worker.cancel()
        await asyncio.wait([worker])


async def drain_rate(box, count=JOBS, queues=None):
    await box.db.execute("analyze")
    first_id = await box.db.fetchval("select min(id) from postbox.live")
    async with working(box, queues):
        return await rate_when_done(box, first_id, count)


async def rate_when_done(box, first_id, count=JOBS):
    """Jobs a second, from the first handler call until `count` successes have committed."""
    while len(box.deps) < count:
        await asyncio.sleep(0.005)
    while True:
        seconds = time.monotonic() - box.deps[0]
        done = await box.db.fetchval(SUCCEEDED, first_id)
        if done >= count:
            return done / seconds
