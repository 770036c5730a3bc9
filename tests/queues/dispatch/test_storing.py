import asyncio

import asyncpg
import pytest

from postbox import DispatchConflict, Job, chain
from tests.queues.jobs import Note
from tests.queues.support import row, states, waits_for_lock


class Once(Job):
    key: int
    unique = True

    async def handle(self, ctx): ...


@pytest.fixture
async def box(open_box):
    return await open_box(Note, Once)


async def texts_of(box, ids):
    return [(await box.jobs.get(job_id)).args["text"] for job_id in ids]


async def test_concurrent_dispatches_share_a_commit_and_each_gets_its_own_ids(box):
    one, several, elsewhere, unique, duplicate, flow, last = await asyncio.gather(
        box.dispatch(Note(text="one")),
        box.dispatch_many([Note(text="two"), Note(text="three")]),
        box.dispatch(Note(text="elsewhere"), queue="other"),
        box.dispatch(Once(key=1)),
        box.dispatch(Once(key=1)),
        box.dispatch(chain(Note())),
        box.dispatch(Note(text="last")),
    )
    texts = await texts_of(box, [one, *several, elsewhere, last])
    assert texts == ["one", "two", "three", "elsewhere", "last"]
    assert (await row(box, elsewhere))["queue"] == "other"
    assert unique == duplicate
    assert (await box.flows.get(flow)).kind == "chain"
    assert await box.db.fetchval("select count(distinct xmin::text) from postbox.live") == 1


async def test_a_dispatch_that_the_database_refuses_fails_alone(box):
    await box.db.execute("alter table postbox.live add check (args not like '%refused%')")
    texts = ["a", "refused", "b"]
    dispatches = (box.dispatch(Note(text=text)) for text in texts)
    first, refusal, last = await asyncio.gather(*dispatches, return_exceptions=True)
    assert isinstance(refusal, asyncpg.CheckViolationError)
    assert await texts_of(box, [first, last]) == ["a", "b"]
    assert await states(box) == {"ready": 2}


async def test_a_duplicate_that_waits_for_a_transaction_holds_up_no_other_dispatch(box):
    async with box.db.acquire() as connection, connection.transaction():
        holder = await box.dispatch(Once(key=1), connection=connection)
        duplicate = asyncio.create_task(box.dispatch(Once(key=1)))
        async with asyncio.timeout(20):
            await asyncio.gather(box.dispatch(Once(key=2)), box.dispatch(Note()))
        assert not duplicate.done()
    assert await duplicate == holder


async def test_transactions_that_queue_unique_jobs_in_opposite_orders_get_a_clear_error(box):
    both_began = asyncio.Barrier(2)

    async def queue(first, second):
        async with box.db.acquire() as connection, connection.transaction():
            await box.dispatch(Once(key=first), connection=connection)
            await both_began.wait()
            if first == 2:
                await waits_for_lock(box)
            await box.dispatch(Once(key=second), connection=connection)

    endings = await asyncio.gather(queue(1, 2), queue(2, 1), return_exceptions=True)
    assert {type(ending) for ending in endings} == {type(None), DispatchConflict}
    assert await states(box) == {"ready": 2}
