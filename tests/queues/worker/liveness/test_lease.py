"""Real worker processes, whose lease is one second by default."""

import asyncio

import pytest

from postbox import DatabaseAway
from postbox.queues.runtime.connections import EnginePool
from postbox.queues.worker.liveness import lease
from tests.queues.jobs import Note
from tests.queues.process_jobs import RUNS
from tests.queues.proxy import Proxy
from tests.queues.support import reaches, row, settled, states, until
from tests.queues.worker.liveness import jobs

EXIT_STUCK = 70


@pytest.fixture
async def box(open_box):
    box = await open_box()
    await box.db.execute(RUNS)
    return box


async def has_run(box, times):
    await until(lambda: box.db.fetchval("select count(*) >= $1 from runs", times))


async def test_a_worker_claims_nothing_until_its_lease_has_a_connection(
    open_box, work, monkeypatch, caplog
):
    refusals = []
    has_place = asyncio.Event()

    class AtTheLimit(EnginePool):
        async def _acquire(self):
            if not has_place.is_set():
                refusals.append(True)
                raise DatabaseAway("too many clients already")
            return await super()._acquire()

    monkeypatch.setattr(lease, "EnginePool", AtTheLimit)
    box = await open_box(Note, deps=[])
    job_id = await box.dispatch(Note())
    work(box, lease=60)
    await until(lambda: len(refusals) > 2)
    assert (await row(box, job_id))["state"] == "ready"
    assert caplog.text.count("too many clients") == 1
    has_place.set()
    await reaches(box, job_id, "succeeded")


async def test_a_job_that_holds_the_interpreter_keeps_the_lease(box, workers, work):
    await box.dispatch(jobs.Waits())
    worker = workers.start(box.url, jobs.__name__, lease=3)
    work(box, ["elsewhere"], lease=2)  # it would reap the other
    await has_run(box, 1)
    holder = await box.dispatch(jobs.HoldsInterpreter(seconds=5))
    await reaches(box, holder, "succeeded")
    await box.db.execute("insert into go default values")
    await settled(box)
    assert await box.db.fetchval("select count(*) from runs") == 2
    assert worker.poll() is None


async def test_outages_that_end_its_process_are_not_counted_against_a_blocking_job(
    box, workers, work
):
    job_id = await box.dispatch(jobs.BlocksThread())
    work(box, ["elsewhere"], lease=2)
    async with Proxy(box.url).running() as proxy:
        for outage in (1, 2):
            worker = workers.start(proxy.url, jobs.__name__)
            await has_run(box, outage)
            proxy.flowing.clear()
            await until(worker.poll)
            proxy.cut()
            proxy.flowing.set()
            await reaches(box, job_id, "ready")
    await box.work(["elsewhere"], until_empty=True)  # the next to start on this host
    assert await box.db.fetchval("select crashes from postbox.live") == 0
    assert (await row(box, job_id))["attempts"] == 0


@pytest.mark.parametrize("cls", [jobs.BlocksLoop, jobs.NeverGivesIn])
async def test_a_job_that_will_not_stop_ends_its_process_and_spends_only_its_own_try(
    box, workers, work, cls
):
    stuck = await box.dispatch(cls(), priority=1)
    await box.dispatch_many([jobs.Behind()] * 3)
    worker = workers.start(box.url, jobs.__name__, grace=0)
    work(box, ["elsewhere"], lease=2)
    assert await until(worker.poll) == EXIT_STUCK
    assert "timed out" in (await reaches(box, stuck, "failed"))["error"]
    assert await states(box) == {"failed": 1, "ready": 3}
    assert await box.db.fetchval("select count(crashes) + sum(failures) from postbox.live") == 0
