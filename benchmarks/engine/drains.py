"""Drain rates, in jobs a second. Each function takes the server."""

import asyncio
import random
import time
from functools import partial

from benchmarks.engine.support import (
    JOBS,
    Noop,
    drain_rate,
    fill,
    fill_history,
    fresh_box,
    rate_when_done,
    working,
)
from postbox import Job, Limit, batch


class Unique(Noop):
    unique = True


class Limited(Noop):
    limits = ("closed",)


class Keyed(Noop):
    limits = ("per-key",)
    limit_by = ("n",)


class Logs(Noop):
    async def handle(self, ctx):
        ctx.log.info("working on item %s", self.n)
        ctx.deps.append(time.monotonic())


class Returns(Noop):
    async def handle(self, ctx):
        ctx.deps.append(time.monotonic())
        return {"item": self.n, "state": "done"}


class Tagged(Noop):
    tags = ("reports",)


class TaggedByArgument(Noop):
    tags = ("item:{n}",)


async def plain(server, job=Noop):
    async with fresh_box(server, job) as box:
        await fill(box, lambda n: job(n=n))
        return await drain_rate(box)


async def spread(server, over, count):
    """The jobs are dealt out in turn over so many queues, names or priorities."""
    names = [Noop]
    if over == "names":
        names = [type(Noop)(f"Noop{n}", (Noop,), {}) for n in range(count)]
    queues = [f"queue {n}" for n in range(count)] if over == "queues" else ["default"]
    async with fresh_box(server, *names) as box:
        if over == "names":
            await fill(box, lambda n: names[n % count](n=n))
        for place in range(count if over != "names" else 0):
            where = {"queue": queues[place]} if over == "queues" else {"priority": place}
            await box.dispatch_many([Noop(n=n) for n in range(place, JOBS, count)], **where)
        return await drain_rate(box, queues=queues)


async def batch_members(server):
    async with fresh_box(server) as box:
        await box.dispatch(batch(*(Noop(n=n) for n in range(JOBS))))
        return await drain_rate(box)


async def beside_blocked(server, by):
    limits = {"closed": Limit(daily=0), "per-key": Limit(daily=1, per_key=True)}
    async with fresh_box(server, Limited, Keyed, limits=limits) as box:
        await box.queues.pause("paused")
        job, options = {
            "limit": (Limited, {"priority": 1}),
            "key": (Keyed, {"priority": 1}),
            "pause": (Noop, {"queue": "paused"}),
            "time": (Noop, {"delay": 3_600}),
        }[by]
        await fill(box, lambda n: job(n=0), 100_000, **options)
        await fill(box)
        return await drain_rate(box)


async def keys(server, count, limit):
    jobs = JOBS if limit.rate else JOBS // 10
    async with fresh_box(server, Keyed, limits={"per-key": limit}) as box:
        await fill(box, lambda n: Keyed(n=n % count), jobs)
        return await drain_rate(box, jobs)


async def large_backlog(server, drained):
    async with fresh_box(server) as box:
        await fill(box, count=10 * JOBS)
        return await drain_rate(box, drained)


async def large_history(server):
    async with fresh_box(server) as box:
        await fill_history(box, 10 * JOBS)
        await fill(box)
        return await drain_rate(box)


class Varied(Job):
    n: int
    text: str
    backoff = 0

    async def handle(self, ctx):
        if self.n % 100 == 0 and ctx.attempt == 1:
            raise ValueError("one in a hundred")
        ctx.deps.append(time.monotonic())


async def mixed(server, live, size):
    """20 names, 3 priorities and 1% failures; with `live`, two producers work beside the worker."""
    names, rng = [type(Varied)(f"Varied{n}", (Varied,), {}) for n in range(20)], random.Random(1)
    text = rng.randbytes(size // 2).hex()

    async def produce(box, numbers):
        for first in numbers:
            job = rng.choice(names)
            await box.dispatch_many(
                [job(n=n, text=text) for n in range(first, first + 500)], priority=rng.randrange(3)
            )

    async with fresh_box(server, *names) as box:
        producers = asyncio.gather(*(produce(box, range(500 * n, JOBS, 1_000)) for n in range(2)))
        if not live:
            await producers
            return await drain_rate(box)
        async with working(box):
            await producers
            return await rate_when_done(box, first_id=0)


DRAINS = {
    "plain": plain,
    "logs a line": partial(plain, job=Logs),
    "returns a value": partial(plain, job=Returns),
    "has a tag": partial(plain, job=Tagged),
    "has a tag of its own": partial(plain, job=TaggedByArgument),
    "over 2,000 queues": partial(spread, over="queues", count=2_000),
    "over 2,000 names": partial(spread, over="names", count=2_000),
    "over 20,000 priorities": partial(spread, over="priorities", count=20_000),
    "batch members": batch_members,
    "unique jobs": partial(plain, job=Unique),
    **{
        f"beside 100,000 blocked by {by}": partial(beside_blocked, by=by)
        for by in ("limit", "key", "pause", "time")
    },
    **{
        f"{count:,} keys, {name}": partial(keys, count=count, limit=limit)
        for name, limit in (
            ("one at a time", Limit(concurrency=1, per_key=True)),
            ("a rate", Limit(rate=10**6, per_key=True)),
        )
        for count in (10, 10_000)
    },
    "mixed backlog": partial(mixed, live=False, size=0),
    "mixed backlog, 1 KB": partial(mixed, live=False, size=1_000),
    "mixed, live producers": partial(mixed, live=True, size=0),
    "mixed, live producers, 1 KB": partial(mixed, live=True, size=1_000),
    "10x the backlog": partial(large_backlog, drained=JOBS),
    "10x the backlog, all of it": partial(large_backlog, drained=10 * JOBS),
    "10x the history": large_history,
}
