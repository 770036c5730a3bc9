import asyncio
import functools
import threading
from contextlib import suppress
from contextvars import ContextVar

import pytest

from postbox import BlockingContext, Context, Job, JobFilter
from postbox.queues.running import calls
from tests.queues.support import reaches, row, states, until

INSERT = "insert into effects values ($1)"


class Later(Job):
    queue = "later"

    async def handle(self, ctx): ...


class Runs(Job):
    """Runs the function that the test gives as its deps."""

    tries = 1

    def handle(self, ctx):
        return ctx.deps(ctx)


@pytest.fixture
async def box(open_box):
    box = await open_box(Runs)
    await box.db.execute("create table effects (n int)")
    return box


async def run(box, handler):
    box.deps = handler
    job_id = await box.dispatch(Runs())
    await box.drain(["default"])
    return job_id


async def effects(box):
    return await box.db.fetchval("select array(select n from effects order by n)")


def test_the_blocking_context_has_every_public_method_of_the_async_one():
    methods = {name for name in dir(Context) if callable(getattr(Context, name))}
    assert {name for name in methods if not name.startswith("_")} <= set(dir(BlockingContext))


async def test_the_methods_block(box):
    def handler(ctx):
        ctx.db.executemany(INSERT, ((n,) for n in (1, 2)))
        ctx.progress(1, 2)
        ctx.on_success(INSERT, 3)
        return [ctx.dispatch(Later()), ctx.dispatch_unless(True, Later()), ctx.flow_id()]

    queued, skipped, flow = await box.result(await run(box, handler))
    assert ((await row(box, queued))["name"], skipped, flow) == ("Later", None, None)
    assert await effects(box) == [1, 2, 3]


async def test_wait_takes_the_methods_and_async_code_that_uses_them(box):
    async def helper(ctx):
        await ctx.progress(1, 2)
        async with ctx.transaction() as connection:
            await connection.execute(INSERT, 1)
            await ctx.db.execute(INSERT, 2)
        return await ctx.dispatch_if(False, Later())

    def handler(ctx):
        ctx.wait(ctx.progress, 3, 10)
        ctx.wait(ctx.db.execute, INSERT, 3)
        ctx.wait(ctx.dispatch, Later(), connection=ctx.db)
        return [ctx.wait(helper, ctx), ctx.wait(lambda: helper(ctx))]

    assert await box.result(await run(box, handler)) == [None, None]
    assert await effects(box) == [1, 1, 2, 2, 3]
    assert await states(box) == {"succeeded": 1, "ready": 1}


async def test_an_async_handler_may_sit_behind_a_plain_decorator(open_box):
    def plain(handle):
        return functools.wraps(handle)(lambda self, ctx: handle(self, ctx))

    class Decorated(Job):
        @plain
        async def handle(self, ctx):
            return await ctx.db.fetchval("select 7")

    assert await (await open_box()).dispatch_sync(Decorated()) == 7


async def test_a_transaction_holds_all_calls_inside_it(box):
    def write(ctx, n):
        with ctx.transaction() as connection:
            connection.execute(INSERT, n)
            ctx.db.execute(INSERT, n)
            ctx.dispatch(Later())
            if n != 2:
                raise ValueError("no")

    def handler(ctx):
        with suppress(ValueError):
            write(ctx, 1)
        with ctx.transaction(complete=True):
            write(ctx, 2)
            with suppress(ValueError):
                write(ctx, 3)
        raise ValueError("too late to matter")

    await run(box, handler)
    assert await effects(box) == [2, 2]
    assert await states(box) == {"succeeded": 1, "ready": 1}


async def test_an_interruption_rolls_back_and_leaves_a_moment_to_clean_up(box, work, monkeypatch):
    monkeypatch.setattr(calls, "CLEANUP", 0.5)
    waiting = asyncio.Event()
    refused = []

    async def forever():
        waiting.set()
        await asyncio.Event().wait()

    def handler(ctx):
        with pytest.raises(InterruptedError), ctx.transaction():
            ctx.db.execute(INSERT, 1)
            with pytest.raises(InterruptedError):
                ctx.wait(forever)
            with pytest.raises(InterruptedError):
                ctx.db.execute(INSERT, 2)
        refused.append(ctx.wait(asyncio.sleep, 0, "not yet"))
        try:
            ctx.wait(forever)
        except InterruptedError:
            refused.append("now")
            raise

    box.deps = handler
    job_id = await box.dispatch(Runs())
    work(box, poll=0.02)
    await until(waiting.is_set)
    await box.jobs.cancel(JobFilter(ids=[job_id]))
    await reaches(box, job_id, "cancelled")
    assert (await effects(box), refused) == ([], ["not yet", "now"])


async def test_a_thread_is_reused_but_its_context_variables_are_not(box):
    tenant = ContextVar("tenant", default=None)

    def handler(ctx):
        before = tenant.get()
        tenant.set("acme")
        return [threading.get_ident(), before]

    thread, _ = await box.result(await run(box, handler))
    assert await box.result(await run(box, handler)) == [thread, None]


async def test_every_slot_gets_a_thread_and_closing_ends_them(box):
    together = threading.Barrier(20, timeout=20)
    threads = set()

    def handler(ctx):
        threads.add(threading.current_thread())
        together.wait()

    box.deps = lambda ctx: None  # so that the next jobs are expected to be brief too
    await box.dispatch_many([Runs()] * 10)
    await box.drain(concurrency=1)
    box.deps = handler
    await box.dispatch_many([Runs()] * 40)
    await box.drain(concurrency=20)
    assert (await states(box), len(threads)) == ({"succeeded": 50}, 20)
    box.threads.close()
    await until(lambda: not any(thread.is_alive() for thread in threads))


async def test_a_plain_failed_hook_gets_the_blocking_context(box, open_box):
    class Fails(Job):
        tries = 1

        def handle(self, ctx):
            raise ValueError("no")

        def failed(self, ctx, error):
            ctx.db.execute(INSERT, len(error))

    box = await open_box(Fails)
    await box.dispatch(Fails())
    await box.drain()
    with pytest.raises(ValueError, match="no"):
        await box.dispatch_sync(Fails())
    assert await effects(box) == [14, 14]
