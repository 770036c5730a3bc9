import asyncio
from collections import Counter

import pytest

from postbox import Group, Job, QueueDefaults, WorkOptions
from tests.queues.support import settled, states, until


class Gate:
    def __init__(self):
        self.open, self.running = asyncio.Event(), Counter()


class Waits(Job):
    async def handle(self, ctx):
        ctx.deps.running[ctx.queue] += 1
        try:
            await ctx.deps.open.wait()
        finally:
            ctx.deps.running[ctx.queue] -= 1


class Quick(Job):
    async def handle(self, ctx):
        pass


@pytest.fixture
async def run(open_box):
    box, tasks = await open_box(Waits, deps=Gate()), []

    async def run(group, **backlog):
        for queue, count in backlog.items():
            await box.dispatch_many([Waits()] * count, queue=queue)
        tasks.append(asyncio.create_task(box.run([group], WorkOptions())))
        return box

    yield run
    tasks[0].cancel()
    await asyncio.wait(tasks)


async def test_simple_balancing_splits_slots_evenly(run):
    box = await run(Group(["a", "b"], 6, "simple"), a=50, b=50)
    await until(lambda: box.deps.running == {"a": 3, "b": 3})


async def test_auto_balancing_follows_the_work_within_its_bounds(run):
    box = await run(
        Group(
            ["a", "b", "c"],
            12,
            "auto",
            strategy="size",
            minimum=2,
            maximum=7,
            shift=1,
            cooldown=0.05,
        ),
        a=100,
    )
    await until(lambda: box.deps.running["a"] == 7)
    await box.dispatch_many([Waits()] * 2, queue="c")
    await until(lambda: box.deps.running == {"a": 7, "c": 2})


async def test_shrinking_a_pool_lets_its_running_jobs_finish(run):
    box = await run(Group(["a"], 4, defaults=QueueDefaults(timeout=600)), a=10)
    await until(lambda: box.deps.running["a"] == 4)
    await box.queues.resize("a", 6)
    await until(lambda: box.deps.running["a"] == 6)
    await box.queues.resize("a", 1)
    await until(
        lambda: box.db.fetchval("select pools #>> '{0,slots}' = '1' from postbox.processes")
    )
    assert box.deps.running["a"] == 6
    box.deps.open.set()
    await settled(box)
    assert await box.db.fetchval("select array_agg(distinct attempts) from postbox.history") == [1]


async def test_a_worker_ends_after_its_number_of_jobs_its_time_or_a_restart_order(open_box, work):
    box = await open_box(Quick)
    await box.dispatch_many([Quick()] * 5)
    assert await box.work(max_jobs=2) == "max_jobs"
    assert await states(box) == {"succeeded": 2, "ready": 3}
    assert await box.work(max_time=0.05) == "max_time"
    assert await box.work(max_memory=1) == "max_memory"
    worker = work(box)
    await until(box.queues.restart)
    assert await worker == "restart"
