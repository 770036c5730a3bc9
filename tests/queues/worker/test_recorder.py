"""Outcomes: a claim is the only key to one, and none holds up another."""

import asyncio

import pytest

from postbox import Fail, Job, batch
from tests.queues.jobs import Note
from tests.queues.support import reaches, row, settled, states, until, waits_for_lock


@pytest.mark.parametrize("ending", ["returns", "fails", "completes"])
async def test_a_late_outcome_leaves_another_job_with_its_id_alone(open_box, work, ending):
    may_end = {"lost": asyncio.Event(), "new": asyncio.Event()}

    class Pays(Job):
        which: str

        async def handle(self, ctx):
            ctx.deps.append(self.which)
            try:
                await may_end[self.which].wait()
                if self.which == "lost" and ending == "fails":
                    raise Fail("declined")
                if self.which == "lost" and ending == "completes":
                    async with ctx.transaction(complete=True):
                        pass
                return self.which
            finally:
                ctx.deps.append("ended")

    box = await open_box(Pays, deps=[])
    job_id = await box.dispatch(Pays(which="lost"))
    work(box, poll=0.05)
    await until(lambda: box.deps == ["lost"])
    # What a promoted standby has, if it missed that job and gave its id to the next.
    await box.db.execute("""update postbox.live set process = null, args = '{"which":"new"}'""")
    await until(lambda: box.deps == ["lost", "new"])
    may_end["lost"].set()
    await until(lambda: "ended" in box.deps)
    with pytest.raises(TimeoutError):
        await box.result(job_id, timeout=0.2)
    may_end["new"].set()
    assert await box.result(job_id, timeout=20) == "new"


async def test_more_results_than_one_value_can_hold_are_recorded_when_they_end_together(
    open_box, work
):
    count = 270  # a jsonb value holds 256 MB
    result = "x" * 1_000_000
    all_started = asyncio.Barrier(count)

    class Renders(Job):
        async def handle(self, ctx):
            await all_started.wait()
            return result

    box = await open_box(Renders)
    await box.dispatch_many([Renders()] * count)
    work(box, concurrency=count)
    await settled(box, patience=60)
    assert await box.db.fetchval("select count(result) from postbox.history") == count


async def test_a_transaction_that_adds_to_a_flow_holds_up_no_outcome(open_box, work):
    added = asyncio.Event()
    may_commit = asyncio.Event()

    class Adds(Job):
        async def handle(self, ctx):
            async with ctx.transaction():
                await ctx.add(Note(text="added"))
                added.set()
                await may_commit.wait()

    class Sibling(Job):
        async def handle(self, ctx):
            await added.wait()

    box = await open_box(Adds, Sibling, Note, deps=[])
    await box.dispatch(batch(Adds(), Sibling()))
    work(box)
    await added.wait()
    await reaches(box, await box.dispatch(Note(text="other")), "succeeded", patience=8)
    await until(lambda: box.db.fetchval("select count(*) = 2 from postbox.history"), 8)
    may_commit.set()
    await settled(box)
    assert box.deps == ["other", "added"]


async def test_an_outcome_behind_someones_lock_holds_up_no_other(open_box, work):
    may_end = asyncio.Event()

    class Waits(Job):
        async def handle(self, ctx):
            await may_end.wait()

    box = await open_box(Waits, Note, deps=[])
    locked, free = await box.dispatch_many([Waits(), Waits()])
    work(box)
    await reaches(box, locked, "running")
    async with box.db.acquire() as connection, connection.transaction():
        await connection.execute("select from postbox.live where id = $1 for update", locked)
        may_end.set()
        await waits_for_lock(box)
        await reaches(box, free, "succeeded", patience=8)
        await reaches(box, await box.dispatch(Note()), "succeeded")
        assert (await row(box, locked))["state"] == "running"
    await settled(box)
    assert await states(box) == {"succeeded": 3}


async def test_progress_that_cannot_be_shown_is_refused_and_breaks_no_listing(open_box):
    class Overflows(Job):
        tries = 1

        async def handle(self, ctx):
            await ctx.progress(1, 2**63)

    box = await open_box(Overflows)
    job_id = await box.dispatch(Overflows())
    await box.drain()
    assert "64 bits" in (await row(box, job_id))["error"]
