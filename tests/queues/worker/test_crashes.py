"""Real worker processes that are killed, frozen and stopped.

Their lease is one second by default.
"""

import asyncio
import signal

import pytest

from postbox import batch
from tests.queues import process_jobs as jobs
from tests.queues.support import row, settled, states, until


@pytest.fixture
async def box(open_box):
    box = await open_box(*jobs.JOBS, limits=jobs.LIMITS)
    await box.db.execute(jobs.RUNS)
    return box


async def runs(box, count):
    return await until(
        lambda: box.db.fetchval(
            "select array_agg(pid order by at) from runs having count(*) >= $1", count
        )
    )


async def go(box):
    await box.db.execute("insert into go default values")


async def test_a_killed_workers_job_and_limit_slot_pass_to_another_at_no_cost(box, workers):
    first, second = await box.dispatch_many([jobs.HoldsSlot(), jobs.HoldsSlot()])
    victim = workers.start(box.url)
    await runs(box, 1)
    heir = workers.start(box.url)
    victim.kill()
    assert await runs(box, 2) == [victim.pid, heir.pid]
    await go(box)
    await settled(box)
    assert [(await row(box, job))["attempts"] for job in (first, second)] == [1, 1]
    assert await box.db.fetchval("select count(*) from effects") == 2


async def test_long_jobs_keep_their_claim_even_while_they_block_the_loop(box, workers):
    for _ in range(3):
        workers.start(box.url, concurrency=1, lease=2)
    await until(lambda: box.db.fetchval("select count(*) = 3 from postbox.processes"))
    await box.dispatch_many([jobs.Sleeps(seconds=3), jobs.Sleeps(seconds=3, blocks=True)])
    await settled(box)
    assert (len(await runs(box, 2)), await states(box)) == (2, {"succeeded": 2})


async def test_sigterm_lets_a_job_finish_past_the_lease_and_claims_no_more(box, workers):
    leaving = workers.start(box.url, concurrency=1, lease=2)
    other = workers.start(box.url, queues=["elsewhere"])
    await until(lambda: box.db.fetchval("select count(*) = 2 from postbox.processes"))
    await box.dispatch_many([jobs.Sleeps(seconds=3), jobs.Sleeps(seconds=0)])
    await runs(box, 1)
    leaving.terminate()
    await until(lambda: leaving.poll() is not None)
    assert (leaving.returncode, other.poll(), await states(box)) == (
        0,
        None,
        {"succeeded": 1, "ready": 1},
    )


async def test_jobs_that_outlast_the_grace_are_put_back_at_no_cost(box, workers):
    job_id = await box.dispatch(jobs.Waits())
    leaving = workers.start(box.url, grace=0.1)
    await runs(box, 1)
    leaving.terminate()
    await until(lambda: leaving.poll() is not None)
    job = await box.db.fetchrow("select * from postbox.live where id = $1", job_id)
    assert (leaving.returncode, job["process"], job["failures"], job["crashes"]) == (
        0,
        None,
        0,
        None,
    )


async def test_a_frozen_workers_late_result_changes_nothing_and_it_works_again(box, workers):
    flow_id = await box.dispatch(batch(jobs.Waits(), then=jobs.Member(label="then")))
    frozen = workers.start(box.url)
    await runs(box, 1)
    frozen.send_signal(signal.SIGSTOP)
    heir = workers.start(box.url)
    await runs(box, 2)
    await go(box)
    await settled(box)
    heir.kill()
    frozen.send_signal(signal.SIGCONT)
    await box.result(await box.dispatch(jobs.Sleeps(seconds=0)), timeout=20)
    assert await box.db.fetchval("select array_agg(pid) from effects") == [heir.pid]
    assert (await states(box), (await box.flows.get(flow_id)).succeeded) == ({"succeeded": 3}, 1)


async def test_a_job_that_kills_workers_fails_and_its_neighbours_do_not(box, workers):
    poison, *_ = await box.dispatch_many([jobs.Poison(), *[jobs.Sleeps(seconds=0.05)] * 12])
    while await box.db.fetchval("select count(*) from postbox.live"):
        if not workers.processes or workers.processes[-1].poll() is not None:
            assert len(workers.processes) < 9
            workers.start(box.url, lease=0.5, concurrency=16)
        await asyncio.sleep(0.02)
    assert "crashed its process twice" in (await row(box, poison))["error"]
    assert await states(box) == {"succeeded": 13, "failed": 1}
    assert await box.db.fetchval("select count(*) from effects") == 1  # its failed hook


async def test_a_loop_stuck_past_its_jobs_timeout_ends_the_process(box, workers):
    await box.dispatch(jobs.Stuck(seconds=600, blocks=True))
    stuck = workers.start(box.url)
    await until(lambda: stuck.poll() is not None)
    assert stuck.returncode == 70


async def test_a_rate_is_exact_across_processes_and_restarts(box, workers):
    started = [workers.start(box.url) for _ in range(3)]
    await until(lambda: box.db.fetchval("select count(*) = 3 from postbox.processes"))
    await box.dispatch_many([jobs.Rated()] * 45)
    await until(lambda: box.db.fetchval("select count(*) > 10 from postbox.history"))
    started[0].terminate()
    workers.start(box.url)
    await settled(box)
    times = await box.db.fetchval(
        "select array_agg(started_at order by started_at) from postbox.history"
    )
    assert (
        min(
            (later - first).total_seconds() for first, later in zip(times, times[10:], strict=False)
        )
        > 0.5
    )
    assert await box.db.fetchval("select count(distinct process) from postbox.history") > 1
