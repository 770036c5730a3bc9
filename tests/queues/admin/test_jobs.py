import asyncio
import json

import pytest

from postbox import Fail, Job, JobFilter, chain
from postbox.queues.errors import DefinitionError
from tests.queues.jobs import Note
from tests.queues.support import reaches, row, settled, states, until, waits_for_lock


class Rebuilds(Job):
    shop: int
    reason: str = ""
    unique = True
    unique_by = ("shop",)
    unique_for = 60

    async def handle(self, ctx): ...


class Reserves(Job):
    seat: int

    async def handle(self, ctx):
        if self.seat < 0:
            raise Fail("no such seat")
        await asyncio.Event().wait()

    async def cancelled(self, ctx):
        ctx.deps.append(self.seat)


class ReservesInThread(Reserves):
    def cancelled(self, ctx):
        ctx.deps.append(self.seat)


@pytest.fixture
async def box(open_box):
    box = await open_box(Note, Rebuilds, Reserves, ReservesInThread, deps=[])
    await box.record()
    return box


@pytest.mark.parametrize(
    "choose", [lambda one: one, lambda one: [one], lambda one: JobFilter(ids=[one])]
)
async def test_actions_take_an_id_or_ids_or_a_filter(box, choose):
    chosen, _ = await box.dispatch_many([Note(), Note()], delay=60)
    assert await box.jobs.run_now(choose(chosen)) == [chosen]
    assert await box.jobs.cancel(choose(chosen)) == [chosen]
    assert (await box.jobs.retry(choose(chosen))).ids == [chosen]
    assert await box.jobs.delete(choose(chosen)) == [chosen]
    assert await states(box) == {"scheduled": 1}


async def test_no_ids_mean_no_job_and_anything_else_is_refused(box):
    job_id = await box.dispatch(Note())
    assert await box.jobs.cancel([]) == []
    assert await box.jobs.cancel([0, 2**70]) == []
    for mistake in (None, True, str(job_id), b"\1", [str(job_id)]):
        with pytest.raises(TypeError, match="an id, ids or a JobFilter"):
            await box.jobs.cancel(mistake)
    assert await states(box) == {"ready": 1}


async def test_the_holder_of_a_key_is_found_while_it_holds_it(box):
    assert await box.jobs.holder(Rebuilds(shop=1)) is None
    job_id = await box.dispatch(Rebuilds(shop=1, reason="edit"))
    assert await box.jobs.holder(Rebuilds(shop=1, reason="other")) == job_id
    assert await box.jobs.holder(Rebuilds(shop=2)) is None
    await box.travel(61)
    assert await box.jobs.holder(Rebuilds(shop=1)) is None
    with pytest.raises(DefinitionError, match="not unique"):
        await box.jobs.holder(Note())


async def test_a_holder_that_has_not_committed_shows_on_its_own_connection(box):
    job = Rebuilds(shop=1)
    async with box.db.acquire() as connection, connection.transaction():
        job_id = await box.dispatch(job, connection=connection)
        assert await box.jobs.holder(job, connection=connection) == job_id
        assert await box.jobs.holder(job) is None


@pytest.mark.parametrize("cls", [Reserves, ReservesInThread])
async def test_the_cancelled_hook_runs_once_whether_or_not_the_job_had_started(box, work, cls):
    running = await box.dispatch(cls(seat=1))
    waiting = await box.dispatch(cls(seat=2), delay=60)
    work(box)
    await reaches(box, running, "running")
    for _ in range(2):
        await box.jobs.cancel(JobFilter(ids=[running, waiting]))
    await settled(box)
    assert sorted(box.deps) == [1, 2]


async def test_the_cancelled_hook_runs_for_what_a_flow_cancels_but_not_for_a_failure(box):
    await box.dispatch(chain(Reserves(seat=-1), Reserves(seat=2)))
    await box.drain()
    assert box.deps == [2]


async def test_a_cancellation_is_not_lost_on_a_job_whose_try_is_just_ending(box):
    job_id = await box.dispatch(Note())
    started_at = await box.db.fetchval(
        "update postbox.live set process = 1, started_at = now() returning started_at"
    )
    run = {"id": job_id, "started_at": str(started_at), "became": "retrying", "failures": 1}
    async with box.db.acquire() as worker, worker.transaction():
        await worker.execute("select from postbox.settle(1, $1)", json.dumps([run]))
        cancelling = asyncio.create_task(box.jobs.cancel(JobFilter(ids=[job_id])))
        blocked = asyncio.create_task(waits_for_lock(box))
        await until(lambda: cancelling.done() or blocked.done())
        blocked.cancel()
    assert await cancelling == [job_id]
    assert (await row(box, job_id))["state"] == "cancelled"
