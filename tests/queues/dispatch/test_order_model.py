"""Random producers, workers and operators at once, against what order and debouncing promise."""

import asyncio
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count, permutations

import msgspec
import pytest

from postbox import Fail, Job, JobFilter, Release, chain
from tests.queues.support import until

KEYS = 4
PRODUCERS = 4
DISPATCHES = 25
ISOLATIONS = ["read_committed", "repeatable_read", "serializable"]


@dataclass
class Dispatch:
    key: int
    began: int
    committed: int | None = None


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.clock = count()
        self.dispatches = {}
        self.running = Counter()
        self.overlaps = []
        self.started = defaultdict(list)
        self.succeeded = defaultdict(list)

    async def pause(self):
        await asyncio.sleep(self.random.choice([0, 0, 0.002, 0.02]))

    def precedes(self, first, second):
        return self.dispatches[first].committed < self.dispatches[second].began

    def committed(self, key):
        return {n for n, each in self.dispatches.items() if each.key == key and each.committed}


class Unreliable(Job, abstract=True):
    key: int
    n: int

    tries = 0
    backoff = 0.005

    async def handle(self, ctx):
        world = ctx.deps
        if world.running[self.key]:
            world.overlaps.append(self.n)
        world.running[self.key] += 1
        world.started[self.key].append(self.n)
        try:
            await world.pause()
        finally:
            world.running[self.key] -= 1
        if world.random.random() < 0.2:
            raise world.random.choice(self.troubles())
        world.succeeded[self.key].append(self.n)

    def troubles(self):
        return [ValueError("again"), Release(0.005)]


class InSequence(Unreliable):
    sequence_by = ("key",)

    def troubles(self):
        return [*super().troubles(), Fail("for an operator")]


class Debounced(Unreliable):
    debounce = 0.02
    debounce_by = ("key",)
    debounce_max = 0.06


class Nothing(Job):
    async def handle(self, ctx): ...


async def in_transaction(box, world, job):
    async with box.db.acquire() as connection:
        transaction = connection.transaction(isolation=world.random.choice(ISOLATIONS))
        await transaction.start()
        await connection.execute("select")  # takes the snapshot
        await world.pause()
        if world.random.random() < 0.5:
            await box.dispatch(job, connection=connection)
        else:
            args = msgspec.json.encode(job).decode()
            query = "select postbox.dispatch($1, $2::text::jsonb)"
            await connection.execute(query, type(job).__name__, args)
        await world.pause()
        commits = world.random.random() < 0.8
        await (transaction.commit() if commits else transaction.rollback())
        return commits


async def produce(box, world, cls):
    for _ in range(DISPATCHES):
        n = next(world.clock)
        job = cls(key=world.random.randrange(KEYS), n=n)
        dispatch = Dispatch(job.key, began=n)
        world.dispatches[n] = dispatch
        way = world.random.random()
        if way < 0.3:
            await box.dispatch(job, priority=world.random.randrange(3))
        elif way < 0.45:
            await box.dispatch(chain(Nothing(), job))
        elif not await in_transaction(box, world, job):
            continue
        dispatch.committed = next(world.clock)


async def play(open_box, work, seed, cls):
    world = World(seed)
    boxes = [await open_box(cls, Nothing, deps=world) for _ in range(3)]
    await boxes[0].record()
    workers = {box: work(box, poll=0.2) for box in boxes[1:]}
    producers = asyncio.gather(*(produce(boxes[0], world, cls) for _ in range(PRODUCERS)))

    async def operate():
        if world.random.random() < 0.05:
            box = world.random.choice(boxes[1:])
            workers[box].cancel()
            await asyncio.wait([workers[box]])
            workers[box] = work(box, poll=0.2)
        await boxes[0].jobs.retry(JobFilter(states=["failed"]))
        unfinished = (
            "select count(*) from postbox.jobs where state not in ('succeeded', 'cancelled')"
        )
        return producers.done() and not await boxes[0].db.fetchval(unfinished)

    await until(operate, patience=60)
    await producers
    assert not await boxes[0].db.fetch("select from postbox.turns")
    assert not world.overlaps
    for started in world.started.values():
        for earlier, later in permutations(set(started), 2):
            if world.precedes(earlier, later):
                assert earlier not in started[started.index(later) :]
    return world


@pytest.mark.parametrize("seed", range(3))
async def test_every_job_of_a_sequence_runs_once_alone_and_in_order(open_box, work, seed):
    world = await play(open_box, work, seed, InSequence)
    for key in range(KEYS):
        assert sorted(world.succeeded[key]) == sorted(world.committed(key))


@pytest.mark.parametrize("seed", range(3))
async def test_the_last_debounced_dispatch_wins(open_box, work, seed):
    world = await play(open_box, work, seed, Debounced)
    for key in range(KEYS):
        committed = world.committed(key)
        assert committed >= set(world.succeeded[key])
        assert not any(world.precedes(world.succeeded[key][-1], other) for other in committed)
    assert sum(map(len, world.succeeded.values())) < sum(
        len(world.committed(k)) for k in range(KEYS)
    )
