import asyncio

from postbox import Job
from postbox.queues.worker import lookahead, slot_pool
from postbox.queues.worker.lookahead import Lookahead
from tests.queues.support import settled, states, until


async def test_jobs_start_in_order_and_more_are_claimed_once_half_have():
    ahead = Lookahead(put_back=None)
    ahead.follow_rate(1e9, slots=1)
    assert ahead.room == lookahead.MOST_PER_SLOT
    ahead.follow_rate(4 / lookahead.SECONDS_AHEAD, slots=1)
    ahead.add([1, 2, 3])
    ahead.add([4])
    assert ahead.take(1) == [1]
    assert ahead.room == 0
    assert ahead.take(5) == [2, 3]
    assert ahead.room == 3
    assert ahead.take(5) == [4]


async def test_jobs_that_were_claimed_ahead_of_long_ones_are_given_back(
    open_box, work, monkeypatch
):
    monkeypatch.setattr(slot_pool, "HOT_RATE", 0)
    monkeypatch.setattr(lookahead, "SECONDS_AHEAD", 10)
    may_end = asyncio.Event()
    blocked = []

    class Quick(Job):
        tries = 1

        async def handle(self, ctx):
            claimed = "select count(*) from postbox.live where process is not null and id > $1"
            if blocked or await ctx.db.fetchval(claimed, ctx.id) > 10:
                blocked.append(ctx.id)
                await may_end.wait()
            ctx.deps.append(ctx.id)

    box = await open_box(Quick, deps=[])
    monkeypatch.setattr("postbox.queues.worker.lanes.BRIEF_RUN", 10)
    ids = await box.dispatch_many([Quick()] * 1000)
    work(box, concurrency=2)
    await until(lambda: len(blocked) == 2)
    await until(lambda: box.db.fetchval("select count(process) = 2 from postbox.live"))
    may_end.set()
    await settled(box)
    assert sorted(box.deps) == ids
    assert await states(box) == {"succeeded": 1000}
