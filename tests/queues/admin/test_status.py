import asyncio

import pytest

from postbox import Hold, Job, Limit, chain
from postbox.queues.admin import queues
from tests.queues.support import reaches, until


class Quick(Job):
    async def handle(self, ctx):
        pass


class Stuck(Job):
    async def handle(self, ctx):
        await asyncio.Event().wait()


class Refused(Job):
    limits = ("api",)

    async def handle(self, ctx):
        raise Hold("api", "too many requests", 600)


async def status(box, name="default"):
    return next(queue for queue in await box.queues.status() if queue.name == name)


async def test_counts_agree_with_the_jobs_view(open_box, work):
    box = await open_box(Quick, Stuck, Refused, limits={"api": Limit(concurrency=1)})
    await box.dispatch(Refused())
    await box.drain()
    running = await box.dispatch(Stuck())
    work(box, concurrency=1)
    await reaches(box, running, "running")
    await box.dispatch_many([Quick(), Quick()], delay=3_600)
    await box.dispatch(chain(Quick(), Quick(), Quick(), Quick(), Quick()), priority=3)
    await box.dispatch(Quick())
    await box.dispatch(Quick(), queue="other")
    await box.travel(100)

    queue = await status(box)
    viewed = dict(
        await box.db.fetch(
            "select state, count(*) from postbox.jobs where queue = 'default' group by 1"
        )
    )
    assert viewed == {"ready": 3, "scheduled": 2, "waiting": 4, "running": 1}
    assert viewed == {state: getattr(queue, state) for state in viewed}
    assert 100 <= queue.oldest_age < 130 and not queue.estimated
    assert (await status(box, "other")).ready == 1


async def test_a_long_queue_is_estimated_and_a_short_one_beside_it_is_exact(open_box, monkeypatch):
    box = await open_box(Quick)
    await box.dispatch_many([Quick()] * 20_000)
    await box.dispatch_many([Quick()] * 7, queue="short")
    assert ((await status(box)).ready, (await status(box)).estimated) == (20_000, False)

    monkeypatch.setattr(queues, "SAMPLED_PAGES", 300)
    long = await status(box)
    short = await status(box, "short")
    assert long.estimated and long.ready == pytest.approx(20_000, rel=0.2)
    assert (short.ready, short.estimated) == (7, False)


async def test_live_processes_give_their_queues_slots(open_box, work):
    box = await open_box(Quick)
    await box.queues.resize("mail", 2)
    worker = work(box, ["default", "mail"], 5, lease=3)

    async def slots():
        return {queue.name: queue.slots for queue in await box.queues.status()} == {
            "default": 5,
            "mail": 2,
        }

    await until(slots)
    (process,) = await box.queues.processes()
    assert (process.queues, process.slots, process.running) == (["default", "mail"], 5, 0)
    assert (await status(box, "mail")).resized_to == 2
    worker.cancel()
    await asyncio.wait([worker])
    assert await box.queues.processes() == []


async def test_the_wait_follows_run_times_until_the_backlog_has_a_pace_of_its_own(
    open_box, work, monkeypatch
):
    # So that only the figures below count.
    monkeypatch.setattr("postbox.queues.worker.upkeep.STORE_EVERY", 600)
    box = await open_box(Stuck)
    record = """insert into postbox.runs
        values ('1 minute', postbox.now() - $1 * interval '1 s', 'host', 'default', 'Stuck',
            $2, $2, 0, 0, $3, 0)"""
    await box.dispatch_many([Stuck()] * 12)
    assert (await status(box)).expected_wait is None

    async def is_served():
        return (await status(box)).running == 2 == (await status(box)).slots

    work(box, concurrency=2)
    await until(is_served)
    await box.db.execute(record, 600, 10, 30)
    assert (await status(box)).expected_wait == 10 * 3 / 2
    await box.travel(200)
    await box.db.execute(record, 150, 1_500, 30)
    assert (await status(box)).expected_wait == pytest.approx(10 / (1_500 / 150), rel=0.3)
    await box.queues.pause("default")
    assert (await status(box)).paused and (await status(box)).expected_wait is None
