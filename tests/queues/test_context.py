"""Handlers that do several things at once, wait, or clean up."""

import asyncio
import time

from postbox import Job, Limit, Postbox, Release
from tests.queues.support import reaches, row, states


class Runs(Job):
    """Awaits the function that it has as deps."""

    tries = 1

    async def handle(self, ctx):
        await ctx.deps(ctx)


class Brief(Runs):
    timeout = 1


async def run(open_box, handler, count=1, job=Runs, **options):
    box = await open_box(job, deps=handler, **options)
    await box.db.execute("create table notes (note text)")
    await box.dispatch_many([job()] * count)
    await box.drain(concurrency=100)
    return box


async def notes(box):
    return await box.db.fetchval("select array(select note from notes order by 1)")


async def test_sibling_tasks_have_transactions_of_their_own_and_children_join_one(open_box):
    async def handler(ctx):
        kept = asyncio.Event()

        async def rolls_back():
            async with ctx.transaction():
                await asyncio.gather(
                    *(ctx.db.execute("insert into notes values ('undone')") for _ in range(3))
                )
                await kept.wait()
                raise ValueError

        async def commits():
            async with ctx.transaction():
                await ctx.db.execute("insert into notes values ('kept')")
            kept.set()

        assert isinstance(
            (await asyncio.gather(rolls_back(), commits(), return_exceptions=True))[0], ValueError
        )

    box = await run(open_box, handler)
    assert (await notes(box), await states(box)) == (["kept"], {"succeeded": 1})


async def test_overlapping_waits_on_a_limit_do_not_count_toward_the_timeout(open_box):
    async def handler(ctx):
        await asyncio.gather(*(ctx.spend("api") for _ in range(5)))

    box = await run(open_box, handler, job=Brief, limits={"api": Limit(rate=1, per=0.3)})
    assert await states(box) == {"succeeded": 1}


async def test_waiting_for_a_connection_does_not_count_toward_the_timeout(open_box):
    async def handler(ctx):
        async with ctx.transaction():
            await asyncio.sleep(0.03)

    assert await states(await run(open_box, handler, count=40, job=Brief, pool_size=1)) == {
        "succeeded": 40
    }


async def test_a_handler_that_times_out_gets_to_clean_up_but_not_for_ever(open_box):
    async def handler(ctx):
        try:
            await asyncio.sleep(60)
        finally:
            await ctx.db.execute("insert into notes values ('cleaned')")
            await asyncio.sleep(60)

    box = await run(open_box, handler, job=Brief)
    assert (await notes(box), await states(box)) == (["cleaned"], {"failed": 1})


async def test_a_call_that_starts_late_is_not_charged_to_a_budget_twice(open_box):
    class Limited(Runs):
        limits = ("api",)

    async def handler(ctx):
        time.sleep(0.02)

    box = await run(
        open_box, handler, count=10, job=Limited, limits={"api": Limit(rate=100, per=0.2, daily=10)}
    )
    assert await states(box) == {"succeeded": 10}


async def test_retry_for_ends_a_job_that_releases_itself_without_delay(open_box, work):
    class Bounded(Runs):
        retry_for = 0.2

    class Bare(Release):
        def __init__(self):
            pass

    async def handler(ctx):
        raise Bare

    box = await open_box(Bounded, deps=handler)
    work(box)
    assert "retry_for" in (await reaches(box, await box.dispatch(Bounded()), "failed"))["error"]


async def test_leaving_the_connection_puts_back_the_jobs_of_a_worker_that_nobody_awaited(
    open_box, database_url
):
    class Endless(Runs):
        timeout = 0

    async with Postbox.connect(
        database_url, jobs=[Endless], deps=lambda ctx: asyncio.sleep(60)
    ) as box:
        worker = asyncio.create_task(box.work())
        await reaches(box, job_id := await box.dispatch(Endless()), "running")
        worker.cancel()
    assert (await row(await open_box(), job_id))["state"] == "ready"
