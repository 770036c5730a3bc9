import asyncio

import pytest

from postbox import Fail, Job, JobFilter, batch
from tests.queues.support import reaches, row, settled, states, until


class Reindex(Job):
    shop: int = 1
    reason: str

    debounce = 50
    debounce_by = ("shop",)
    debounce_max = 120
    tags = ("because:{reason}",)

    async def handle(self, ctx):
        ctx.deps.append(self.reason)
        if self.reason == "broken":
            raise Fail("broken")


async def ran_after(box, seconds):
    await box.travel(seconds)
    await box.drain()
    return box.deps


async def test_a_dispatch_replaces_the_waiting_job_and_starts_its_wait_afresh(open_box):
    box = await open_box(Reindex, deps=[])
    first = await box.dispatch(Reindex(reason="a"))
    assert await ran_after(box, 30) == []
    assert await box.dispatch(Reindex(reason="b"), priority=3) == first
    job = await box.jobs.get(first)
    assert (job.state, job.priority, job.tags) == ("scheduled", 3, ["because:b"])
    assert "debounced" in job.wait_reason
    assert await ran_after(box, 30) == []
    assert await ran_after(box, 30) == ["b"]


@pytest.mark.parametrize("isolation", ["read_committed", "repeatable_read", "serializable"])
async def test_it_runs_once_at_debounce_max_however_often_it_is_dispatched(open_box, isolation):
    box = await open_box(Reindex, deps=[])
    for reason in "abc":
        assert box.deps == []
        async with box.db.acquire() as connection, connection.transaction(isolation=isolation):
            await box.dispatch(Reindex(reason=reason), connection=connection)
        await ran_after(box, 41)
    assert box.deps == ["c"]
    assert await ran_after(box, 500) == ["c"]


async def test_the_last_of_one_dispatch_many_wins_and_sql_replaces_it_too(open_box):
    box = await open_box(Reindex, deps=[])
    await box.record()
    jobs = [Reindex(reason="a"), Reindex(shop=2, reason="b"), Reindex(reason="c")]
    ids = await box.dispatch_many(jobs)
    assert ids[0] == ids[2] != ids[1]
    assert await box.dispatch_many(jobs) == ids
    from_sql = """select postbox.dispatch('Reindex', '{"shop": 2, "reason": "d"}')"""
    assert await box.db.fetchval(from_sql) == ids[1]
    assert sorted(await ran_after(box, 60)) == ["c", "d"]


async def test_a_dispatch_during_the_run_queues_one_more_which_starts_after_it(open_box, work):
    class Slow(Reindex):
        debounce = 0

        async def handle(self, ctx):
            ctx.deps.append(self.reason)
            await go_on.wait()

    go_on = asyncio.Event()
    box = await open_box(Slow, deps=[])
    work(box, poll=600)
    first = await box.dispatch(Slow(reason="a"))
    await until(lambda: box.deps)
    second = await box.dispatch(Slow(reason="b"))
    assert await box.dispatch(Slow(reason="c")) == second != first
    assert f"waits for job {first} to end" in await box.jobs.why(second)
    go_on.set()
    await settled(box)
    assert box.deps == ["a", "c"]


async def test_a_failed_job_holds_nothing_and_a_retry_of_it_runs_before_the_newer_one(open_box):
    box = await open_box(Reindex, deps=[])
    failed = await box.dispatch(Reindex(reason="broken"))
    await ran_after(box, 60)
    newer = await box.dispatch(Reindex(reason="newer"))
    assert (await row(box, newer))["state"] == "scheduled"
    await box.jobs.retry(JobFilter(ids=[failed]))
    assert await ran_after(box, 60) == ["broken", "broken", "newer"]


@pytest.mark.parametrize("ending", ["commit", "rollback"])
async def test_an_open_replacement_stalls_no_other_dispatch(open_box, ending):
    box = await open_box(Reindex, deps=[])
    first = await box.dispatch(Reindex(reason="a"))
    async with box.db.acquire() as connection:
        await connection.execute("begin")
        assert await box.dispatch(Reindex(reason="b"), connection=connection) == first
        last = await box.dispatch(Reindex(reason="c"))
        assert await ran_after(box, 60) == []
        await connection.execute(ending)
    assert await ran_after(box, 0) == ["c"]
    assert (await reaches(box, first, "cancelled"))["error"] == "replaced by a later dispatch"
    await reaches(box, last, "succeeded")


async def test_run_now_ends_the_wait(open_box):
    box = await open_box(Reindex, deps=[])
    job = await box.dispatch(Reindex(reason="a"), connection=box.db)
    assert await box.jobs.run_now(JobFilter(ids=[job])) == [job]
    assert await ran_after(box, 0) == ["a"]


async def test_members_of_a_flow_are_never_replaced(open_box):
    box = await open_box(Reindex, deps=[])
    await box.dispatch(batch(Reindex(reason="a"), Reindex(reason="b")))
    await box.dispatch(Reindex(reason="c"))
    assert await ran_after(box, 60) == ["a", "b", "c"]
    assert await states(box) == {"succeeded": 3}
