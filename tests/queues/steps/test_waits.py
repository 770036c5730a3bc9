import asyncio
from contextlib import suppress

import psycopg
import pytest
from psycopg.rows import scalar_row

from postbox import (
    BlockingPostbox,
    DispatchError,
    Fail,
    Job,
    JobEnded,
    JobFailed,
    JobFilter,
    UnknownId,
    batch,
    chain,
)
from tests.queues.support import reaches, row, states, until


class Square(Job):
    number: int

    async def handle(self, ctx):
        if self.number < 0:
            raise Fail("negative")
        return self.number**2


class Listens(Job):
    depth: int = 0

    async def handle(self, ctx):
        if self.depth:
            return await ctx.run("deeper", Listens(depth=self.depth - 1))
        return await ctx.receive("word")


class InThread(Job):
    backoff = 0

    def handle(self, ctx):
        first = ctx.step("clock", lambda: ctx.now())
        try:
            ctx.step("parse", int, "x")
        except ValueError:
            ctx.step("async", asyncio.sleep, 0)
        with pytest.raises(RuntimeError, match="inside step 'mail'"):
            ctx.step("mail", ctx.on_success, "select 1")
        with suppress(Exception):
            ctx.sleep("nap", 60)
        ctx.send(ctx.id, "self", 3)
        square = ctx.run("square", Square(number=ctx.receive("self")))
        return square, (ctx.now() - first).total_seconds() >= 60, ctx.attempt


class InChild(InThread):
    process = True


async def test_a_sleep_frees_its_slot_and_costs_no_try_or_time(start):
    notes = []

    async def process(ctx):
        try:
            await ctx.sleep("nap", 3600)
        except Exception:
            notes.append("swallowed")
        finally:
            await ctx.step("tidy", notes.append, "tidy")

    box, job_id = await start(process, tries=1, timeout=5, retry_for=5)
    await box.drain()
    assert (await box.jobs.why(job_id)).startswith("waits for the end of sleep 'nap'; due at")
    await box.travel(3590)
    await box.drain()
    assert notes == []
    await box.travel(10)
    await box.drain()
    job = await row(box, job_id)
    assert (job["state"], job["attempts"], notes) == ("succeeded", 1, ["tidy"])


async def test_a_handler_that_swallows_its_suspension_does_not_succeed(start):
    async def process(ctx):
        with suppress(BaseException):
            await ctx.sleep("nap", 3600)

    box, _ = await start(process, Square)
    await box.dispatch_many([box.registry.build("Process", {})] * 20)
    await box.dispatch_many([Square(number=1)] * 20)
    await box.drain()
    assert await states(box) == {"scheduled": 21, "succeeded": 20}


async def test_running_it_now_ends_a_sleep_but_times_no_receive_out(start):
    async def process(ctx):
        await ctx.sleep("nap", 3600)
        await ctx.receive("answer", timeout=3600)

    box, job_id = await start(process)
    for _ in range(3):
        await box.jobs.run_now(JobFilter(ids=[job_id]))
        await box.drain()
    assert (await box.jobs.why(job_id)).startswith("waits for a message 'answer'")


async def test_messages_are_received_once_and_in_order_whenever_they_come(start):
    async def process(ctx):
        heard = [await ctx.receive("word") for _ in range(4)]
        assert ctx.attempt == 2
        return heard

    box, job_id = await start(process)
    await box.send(job_id, "word", {"$": 1})
    await box.send(job_id, "other", 0)
    await box.send(job_id, "word")
    await box.drain()
    job = await row(box, job_id)
    assert (job["state"], job["wait_reason"]) == ("waiting", "waits for a message 'word'")
    await box.db.execute("select postbox.send($1, 'word', '3')", job_id)
    await box.drain()
    assert await box.jobs.unread(job_id) == {"other": 1}
    with (
        BlockingPostbox(box.url) as client,
        psycopg.connect(box.url, row_factory=scalar_row) as own,
    ):
        client.send(job_id, "word", "rolled back", connection=own)
        own.rollback()
        client.send(job_id, "word", 4, connection=own)
    await box.drain()
    assert await box.result(job_id, timeout=1) == [{"$": 1}, None, 3, 4]


@pytest.mark.parametrize("isolation", ["read_committed", "repeatable_read", "serializable"])
async def test_a_message_whose_transaction_spans_the_suspension_wakes_the_job(
    open_box, work, isolation
):
    box = await open_box(Listens)
    job_id = await box.dispatch(Listens())
    async with box.db.acquire() as connection, connection.transaction(isolation=isolation):
        await box.send(job_id, "word", "hello", connection=connection)
        work(box)
        await reaches(box, job_id, "waiting")
    assert await box.result(job_id, timeout=10) == "hello"


async def test_news_that_comes_just_before_the_suspension_is_not_lost(start, work):
    async def process(ctx):
        try:
            await ctx.receive("word")
        except BaseException:
            await ctx.box.send(ctx.id, "word")
            raise
        try:
            return await ctx.run("square", Square(number=3))
        except BaseException:
            await until(lambda: ctx.db.fetchval("select count(*) from postbox.history"))
            raise

    box, job_id = await start(process, Square)
    work(box)
    assert await box.result(job_id, timeout=10) == 9


async def test_a_message_to_a_locked_job_does_not_wait_and_is_not_lost(open_box):
    box = await open_box(Listens)
    job_id = await box.dispatch(Listens())
    await box.drain()
    async with box.db.acquire() as connection, connection.transaction():
        await connection.execute("select from postbox.live for update")
        await box.send(job_id, "word", 1)
        await box.drain()
    await box.drain()
    assert await box.result(job_id, timeout=1) == 1


async def test_a_timeout_stays_and_a_late_message_is_kept_for_the_next_receive(start):
    async def process(ctx):
        try:
            return await ctx.receive("answer", timeout=60)
        except TimeoutError:
            assert ctx.attempt == 2
            return "late", await ctx.receive("answer", timeout=0)

    box, job_id = await start(process)
    await box.drain()
    await box.travel(61)
    await box.send(job_id, "answer", "yes")
    await box.drain()
    assert await box.result(job_id, timeout=1) == ["late", "yes"]


async def test_a_handler_sends_once_however_often_it_runs(start):
    async def process(ctx):
        await ctx.send(ctx.id, "plain")
        async with ctx.transaction():
            await ctx.send(ctx.id, "committed")
        with suppress(KeyError):
            async with ctx.transaction():
                await ctx.send(ctx.id, "rolled back")
                raise KeyError
        async with ctx.box.db.acquire() as own, own.transaction():
            await ctx.send(ctx.id, "own", connection=own)
        with pytest.raises(UnknownId, match="no job 999"):
            await ctx.send(999, "lost")
        await ctx.sleep("nap", 0)
        raise ConnectionError

    box, job_id = await start(process)
    await box.drain()
    assert (await row(box, job_id))["error"] == "ConnectionError"
    assert await box.jobs.unread(job_id) == {"plain": 1, "committed": 1, "own": 1}


async def test_a_message_that_cannot_arrive_is_refused(open_box):
    box = await open_box(Square, Listens)
    done, failed, waiting = await box.dispatch_many(
        [Square(number=1), Square(number=-1), Listens()]
    )
    await box.drain()
    await box.db.execute(
        "insert into postbox.messages (job, sent_at, topic, body) "
        "select $1, now(), 'noise', '1' from generate_series(1, 10000)",
        waiting,
    )
    for job_id, topic, body, kind, error in [
        (999, "a", 1, UnknownId, "There is no job 999"),
        (done, "a", 1, JobEnded, "has ended: its state is succeeded"),
        (failed, "a", 1, JobEnded, "has ended: its state is failed"),
        (waiting, "a", 1, DispatchError, "10,000 unread messages"),
        (waiting, "", 1, DispatchError, "topic must have 1 to 200"),
        (waiting, "a", "x" * 2**20, DispatchError, "limited to 1 MiB"),
    ]:
        with pytest.raises(kind, match=error):
            await box.send(job_id, topic, body)
        with pytest.raises(Exception, match=error):
            query = "select postbox.send($1, $2, to_jsonb($3::text))"
            await box.db.execute(query, job_id, topic, str(body))
    with pytest.raises(DispatchError, match="cannot be stored"):
        await box.send(waiting, "a", object())


async def test_a_job_runs_jobs_and_flows_on_its_only_slot(start):
    async def process(ctx):
        one = await ctx.run("one", Square(number=2))
        flow = chain(Square(number=1), batch(Square(number=3), Square(number=4)), Square(number=5))
        many = await ctx.run("many", flow)
        with pytest.raises(JobFailed, match="negative"):
            await ctx.run("bad", chain(Square(number=-1), Square(number=1)))
        return one, many, await ctx.run("none", batch())

    box, job_id = await start(process, Square, tries=1)
    await box.drain(concurrency=1)
    assert await box.result(job_id, timeout=1) == [4, [1, 9, 16, 25], []]
    assert await states(box) == {"succeeded": 6, "failed": 1, "cancelled": 1}


async def test_a_retry_runs_a_child_that_failed_afresh(start):
    async def process(ctx):
        return await ctx.run("square", Square(number=2 * ctx.attempt - 3))

    box, job_id = await start(process, Square)
    await box.drain()
    assert await box.result(job_id, timeout=1) == 1


async def test_waits_run_side_by_side_and_let_a_step_beside_them_finish(start):
    calls = []

    async def slow():
        calls.append("slow")
        await asyncio.sleep(0.05)

    async def process(ctx):
        async with asyncio.TaskGroup() as tasks:
            runs = [tasks.create_task(ctx.run(f"child {n}", Listens())) for n in range(2)]
            tasks.create_task(ctx.step("slow", slow))
        return [run.result() for run in runs]

    box, job_id = await start(process, Listens)
    await box.drain()
    assert "and for step 'child 1', which runs as flow" in await box.jobs.why(job_id)
    for child in await box.jobs.find(JobFilter(name="Listens")):
        await box.send(child.id, "word", "hi")
        await box.drain()
    assert (await box.result(job_id, timeout=1), calls) == (["hi", "hi"], ["slow"])


async def test_a_wait_lets_a_branch_beside_it_get_as_far_as_it_can(start):
    async def process(ctx):
        async def ask():
            await asyncio.gather(ctx.step("a", int), ctx.step("b", int))
            await ctx.send(ctx.id, "answer", 42)

        return await asyncio.gather(ctx.receive("answer"), ask())

    box, job_id = await start(process)
    await box.drain()
    assert await box.result(job_id, timeout=1) == [42, None]


async def test_cancelling_reaches_what_a_job_runs_and_a_retry_runs_it_afresh(open_box):
    box = await open_box(Listens)
    job_id = await box.dispatch(Listens(depth=32))
    await box.drain()
    assert await states(box) == {"waiting": 33}
    await box.jobs.cancel(JobFilter(ids=[job_id]))
    assert await states(box) == {"cancelled": 33}
    await box.jobs.retry(JobFilter(ids=[job_id]))
    await box.drain()
    assert await states(box) == {"cancelled": 32, "waiting": 33}


async def test_a_suspended_member_holds_up_its_chain(open_box):
    box = await open_box(Listens, Square)
    flow_id = await box.dispatch(chain(Listens(), Square(number=2)))
    await box.drain()
    assert await states(box) == {"waiting": 2}
    (listener,) = await box.jobs.find(JobFilter(name="Listens"))
    await box.send(listener.id, "word")
    await box.drain()
    assert (await box.flows.get(flow_id)).state == "succeeded"


async def test_a_childs_result_is_kept_until_its_caller_has_taken_it(start):
    async def process(ctx):
        return await ctx.run("square", Square(number=3), queue="other")

    box, job_id = await start(process, Square)
    await box.drain(["default"])
    await box.drain(["other"])
    for _ in range(3):
        await box.travel(8 * 86_400)
        await box.db.execute("select postbox.prune_history(), postbox.prune()")
    await box.drain()
    assert await box.result(job_id, timeout=1) == 9


@pytest.mark.parametrize("job", [InThread, InChild])
async def test_blocking_handlers_have_it_all(open_box, job):
    box = await open_box(job, Square)
    job_id = await box.dispatch(job())
    await box.drain()
    await box.travel(60)
    await box.drain()
    assert await box.result(job_id, timeout=1) == [9, True, 1]
