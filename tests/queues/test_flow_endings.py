import asyncio
from contextlib import suppress

import pytest

from postbox import Fail, Job, JobFilter, Release, batch, chain
from tests.queues.jobs import Note
from tests.queues.support import reaches, row, settled, until


class Breaks(Job):
    async def handle(self, ctx):
        raise Fail("declined")


class Report(Job):
    async def handle(self, ctx):
        ctx.deps.append([(each.name, each.state, each.result) for each in await ctx.outcomes()])


class BlockingReport(Job):
    def handle(self, ctx):
        ctx.deps.append([(each.name, each.state, each.result) for each in ctx.outcomes()])
        assert "declined" in ctx.outcomes()[2].error


@pytest.mark.parametrize("report", [Report, BlockingReport])
@pytest.mark.parametrize("sync", [False, True])
async def test_outcomes_has_every_job_in_the_order_written(open_box, report, sync):
    box = await open_box(Note, Breaks, report, deps=[], sync=sync)
    side_by_side = batch(chain(Note(text="a"), Note(text="b")), Breaks(), allow_failures=True)
    with suppress(Fail):
        await box.dispatch(chain(side_by_side, Breaks(), Note(text="c"), finally_=report()))
    await box.drain()
    assert box.deps[-1] == [
        ("Note", "succeeded", "a"),
        ("Note", "succeeded", "b"),
        ("Breaks", "failed", None),
        ("Breaks", "failed", None),
        ("Note", "cancelled", None),
    ]


async def test_a_chains_finally_waits_for_members_that_still_run(open_box, work):
    class Ship(Job):
        async def handle(self, ctx):
            await until(lambda: "catch" in ctx.deps)
            return "shipped"

    box = await open_box(Note, Ship, Breaks, Report, deps=[])
    await box.dispatch(chain(batch(Ship(), Breaks()), catch=Note(text="catch"), finally_=Report()))
    work(box)
    await settled(box)
    assert box.deps == ["catch", [("Ship", "succeeded", "shipped"), ("Breaks", "failed", None)]]


async def test_a_chains_finally_sees_what_was_done_before_a_cancellation(open_box):
    class Waits(Job):
        async def handle(self, ctx):
            raise Release(3600)

    box = await open_box(Note, Waits, Report, deps=[])
    flow = await box.dispatch(chain(Note(text="charged"), Waits(), finally_=Report()))
    await box.drain()
    await box.flows.cancel(flow)
    await box.drain()
    assert box.deps[1:] == [[("Note", "succeeded", "charged"), ("Waits", "cancelled", None)]]


async def test_run_now_during_a_run_that_then_releases_itself_counts_once(open_box, work):
    class Polls(Job):
        async def handle(self, ctx):
            ctx.deps.append("ran")
            await go_on.wait()
            raise Release(3600)

    go_on = asyncio.Event()
    box = await open_box(Polls, deps=[])
    job = await box.dispatch(Polls())
    work(box)
    await until(lambda: box.deps)
    assert await box.jobs.run_now(JobFilter(ids=[job])) == [job]
    go_on.set()
    await reaches(box, job, "scheduled")
    assert box.deps == ["ran", "ran"]
    assert (await row(box, job))["attempts"] == 0
