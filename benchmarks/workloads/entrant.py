"""The Python entrants: entrant.py fill|work. The environment says which, and where things are.

Every handler adds a byte to the tally file, so threads, processes and languages count alike.
"""

import asyncio
import logging
import os
import sys
import threading

import uvloop

NAME, WORKLOAD = os.environ["ENTRANT"], os.environ["WORKLOAD"]
JOBS = int(os.environ["JOBS"])
DATABASE_URL = os.environ["DATABASE_URL"]
REDIS_URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}"
SLOTS = 200
THREADS = 20
KEYS = 1_000
LINKS = 5
INSERT = "insert into ledger values ($1)"
TALLY = os.open(os.environ["TALLY"], os.O_WRONLY | os.O_APPEND)


def tally(number=None):
    os.write(TALLY, b"x")


if NAME == "postbox":  # at the top level, where a child process can find the classes
    from postbox import Job, Postbox, chain

    class Empty(Job):
        number: int

        async def handle(self, ctx):
            tally()

    class Blocking(Empty):
        def handle(self, ctx):
            tally()

    class InChild(Blocking):
        process = True

    class Commits(Empty):
        async def handle(self, ctx):
            async with ctx.transaction(complete=True) as connection:
                await connection.execute(INSERT, self.number)
            tally()

    class WritesOnSuccess(Empty):
        async def handle(self, ctx):
            ctx.on_success(INSERT, self.number)
            tally()

    class QueuesAnother(Empty):
        async def handle(self, ctx):
            await ctx.dispatch(Empty(number=self.number), queue="unserved")
            tally()

    class Reports(Empty):
        async def handle(self, ctx):
            await ctx.progress(1, 2)
            tally()

    class Raises(Empty):
        backoff = 3_600

        async def handle(self, ctx):
            tally()
            raise RuntimeError("declined")

    class OnePerKey(Empty):
        key: int
        without_overlapping = ("key",)

    CLASSES = {
        "empty": Empty,
        "thread": Blocking,
        "process": InChild,
        "transaction": Commits,
        "on-success": WritesOnSuccess,
        "follow-up": QueuesAnother,
        "progress": Reports,
        "failing": Raises,
        "keyed": OnePerKey,
    }


def postbox_work(numbers):
    if WORKLOAD == "chain":
        return [chain(*[Empty(number=number)] * LINKS) for number in numbers[::LINKS]]
    if WORKLOAD == "keyed":
        return [OnePerKey(number=number, key=number % KEYS) for number in numbers]
    return [CLASSES[WORKLOAD](number=number) for number in numbers]


async def postbox(role):
    async with Postbox.connect(DATABASE_URL, jobs=CLASSES.values()) as box:
        if role == "work":
            await box.work(["default"], THREADS if WORKLOAD in ("thread", "process") else SLOTS)
        await box.migrate()
        for first in range(0, JOBS, 5_000):
            await box.dispatch_many(postbox_work(range(first, min(first + 5_000, JOBS))))


async def bare(role):
    """The same transaction with no queue around it, on as many connections as Postbox's pool."""
    import asyncpg

    async def commit_each(numbers):
        connection = await asyncpg.connect(DATABASE_URL)
        for number in numbers:
            async with connection.transaction():
                await connection.execute(INSERT, number)
            tally()

    if role == "work":
        await asyncio.gather(*(commit_each(range(first, JOBS, 10)) for first in range(10)))


def huey(role):
    from huey import RedisHuey

    queue = RedisHuey(url=REDIS_URL)
    task = queue.task(name="tally")(tally)
    if role == "work":
        workers = os.cpu_count() if WORKLOAD == "process" else THREADS
        queue.create_consumer(workers=workers, worker_type=WORKLOAD, periodic=False).run()
    for number in range(JOBS):
        task(number)


def dramatiq(role):
    import dramatiq
    from dramatiq.brokers.redis import RedisBroker

    broker = RedisBroker(url=REDIS_URL)
    actor = dramatiq.actor(tally, broker=broker)
    if role == "work":
        dramatiq.Worker(broker, worker_threads=THREADS).start()
        threading.Event().wait()
    for number in range(JOBS):
        actor.send(number)


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    if NAME in ("postbox", "bare"):
        uvloop.run(globals()[NAME](sys.argv[1]))
    else:
        globals()[NAME](sys.argv[1])
