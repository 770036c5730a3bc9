import asyncio
from datetime import UTC, datetime

import pytest

from postbox import Fail, Job, JobFailed, JobFilter, Release, UnknownId
from postbox.queues.steps import journal
from tests.queues.support import reaches, until


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {code}")
        self.code = code


class Calls(list):
    async def note(self, what):
        self.append(what)
        await asyncio.sleep(0)
        return what

    async def decline(self, what):
        self.append(what)
        raise Declined(code=51)


@pytest.fixture
def calls():
    return Calls()


async def finish(box, job_id):
    await box.drain()
    return await box.result(job_id, timeout=0.5)


async def in_task_group(*calls):
    async with asyncio.TaskGroup() as tasks:
        for call in calls:
            tasks.create_task(call)


async def listed(box, job_id):
    return [(step.name, step.number, step.state) for step in await box.jobs.steps(job_id)]


async def test_a_retry_gets_stored_results_and_numbers_a_repeated_name(start, calls):
    moment = datetime(2030, 1, 1, tzinfo=UTC)

    async def process(ctx):
        pages = [await ctx.step("page", calls.note, number) for number in range(3)]
        assert await ctx.step("time", lambda: (moment, {1})) == (moment, {1})
        if ctx.attempt == 1:
            raise ConnectionError
        return pages

    box, job_id = await start(process)
    assert await finish(box, job_id) == [0, 1, 2]
    assert calls == [0, 1, 2]
    steps = await box.jobs.steps(job_id)
    assert [(step.name, step.number, step.result) for step in steps[2:]] == [
        ("page", 3, 2),
        ("time", 1, [moment.isoformat(), [1]]),
    ]


async def test_steps_may_be_added_and_removed_under_a_job(start, calls):
    async def process(ctx):
        for name in ("a", "b", "c") if ctx.attempt == 1 else ("new", "c", "a"):
            assert await ctx.step(name, calls.note, name) == name
        assert ctx.attempt > 1

    await finish(*await start(process))
    assert calls == ["a", "b", "c", "new"]


async def test_steps_outlast_a_stop_and_an_operators_retry(start, work, calls):
    async def process(ctx):
        await ctx.step("charge", calls.note, "charge")
        calls.append("run")
        try:
            if calls.count("run") == 1:
                await asyncio.Event().wait()
        finally:
            await ctx.step("cleanup", calls.note, "cleanup")
        if calls.count("run") == 2:
            raise Fail("not yet")

    box, job_id = await start(process)
    worker = work(box)
    await until(lambda: "run" in calls)
    worker.cancel()
    await asyncio.wait([worker])
    await box.drain()
    await box.jobs.retry(JobFilter(ids=[job_id]))
    await finish(box, job_id)
    assert calls == ["charge", "run", "run", "cleanup", "run"]


async def test_a_step_that_has_returned_is_stored_although_its_worker_stops(start, work, calls):
    async def process(ctx):
        calls.append(ctx)
        await ctx.step("charge", calls.note, "charge")

    box, job_id = await start(process)
    async with box.db.acquire() as connection, connection.transaction():
        await connection.execute("lock postbox.steps in share mode")
        worker = work(box)
        await until(lambda: "charge" in calls)
        worker.cancel()
        await until(lambda: calls[0].interrupted)
        await asyncio.sleep(0.1)  # past the first write's patience
    await asyncio.wait([worker])
    await finish(box, job_id)
    assert calls.count("charge") == 1


async def test_a_step_that_raised_is_called_again(start, calls):
    async def process(ctx):
        await ctx.step("reserve", calls.note, "reserve")
        await ctx.step("charge", calls.decline if ctx.attempt < 3 else calls.note, "charge")

    await finish(*await start(process))
    assert calls == ["reserve", "charge", "charge", "charge"]


async def test_an_error_is_replayed_once_a_later_step_is_stored(start, calls):
    async def process(ctx):
        try:
            await ctx.step("charge", calls.decline, "charge")
        except Declined as error:
            await ctx.step("refund", calls.note, "refund")
            assert ctx.attempt == 2
            return error.code, str(error)

    assert await finish(*await start(process)) == [51, "declined with 51"]
    assert calls == ["charge", "refund"]


async def test_a_step_beside_one_that_raised_is_not_later(start, calls):
    async def process(ctx):
        first = ctx.step("a", calls.decline if ctx.attempt == 1 else calls.note, "a")
        results = await asyncio.gather(
            first, ctx.step("b", calls.note, "b"), return_exceptions=True
        )
        assert results == ["a", "b"]

    await finish(*await start(process))
    assert calls == ["a", "b", "a"]


@pytest.mark.parametrize("together", [asyncio.gather, in_task_group])
async def test_steps_beside_one_that_raises_finish_first(start, calls, together):
    async def process(ctx):
        async def branch():
            await ctx.step("slow", asyncio.sleep, 0.05)
            await ctx.step("b", calls.note, "b")

        first = ctx.step("a", calls.decline if ctx.attempt == 1 else calls.note, "a")
        await together(first, branch())

    await finish(*await start(process))
    assert calls == ["a", "b", "a"]


async def test_a_step_that_the_handler_timed_out_is_not_called_after_its_refund(start, calls):
    async def hang():
        calls.append("charge")
        await asyncio.Event().wait()

    async def process(ctx):
        await ctx.step("load", int)
        try:
            async with asyncio.timeout(0.05):
                await ctx.step("charge", hang)
        except TimeoutError:
            await ctx.step("refund", calls.note, "refund")
        assert ctx.attempt == 2

    await finish(*await start(process))
    assert calls == ["charge", "refund"]


async def test_no_step_follows_one_that_only_put_itself_off(start, calls):
    def charge():
        calls.append("charge")
        if len(calls) == 1:
            raise Release

    async def process(ctx):
        try:
            await ctx.step("charge", charge)
        except Exception:
            await ctx.step("refund", calls.note, "refund")
        return ctx.attempt

    assert await finish(*await start(process)) == 1
    assert calls == ["charge", "charge"]


async def test_a_step_commits_with_its_transaction_or_counts_as_having_raised(start, calls):
    async def process(ctx):
        for number in range(2):
            try:
                async with ctx.transaction():
                    await ctx.step("pay", ctx.db.execute, "insert into paid values ($1)", number)
                    await ctx.step("note", calls.note, number)
                    if number == 0:
                        raise Declined(code=0)
            except Declined:
                continue
        assert ctx.attempt == 2

    box, job_id = await start(process)
    await box.db.execute("create table paid (number int)")
    await finish(box, job_id)
    assert await box.db.fetchval("select array_agg(number) from paid") == [1]
    assert calls == [0, 1]
    assert await listed(box, job_id) == [
        ("pay", 1, "failed"),
        ("pay", 2, "succeeded"),
        ("note", 1, "succeeded"),
    ]


async def test_a_run_that_has_lost_its_claim_stores_nothing_and_stops(start, calls):
    async def process(ctx):
        if not calls:
            await ctx.db.execute("select postbox.put_back(array[$1::bigint])", ctx.id)
        run = len(calls)
        try:
            result = await ctx.step("a", calls.note, run)
        except Exception:
            result = "swallowed"
        return await ctx.step("b", calls.note, f"after {result}")

    box, job_id = await start(process)
    await box.drain(concurrency=1)
    assert await box.result(job_id) == "after 1"
    assert calls == [0, 1, "after 1"]


async def side_by_side(ctx):
    await asyncio.gather(*(ctx.step("same", asyncio.sleep, 0) for _ in range(2)))


async def unstorable(ctx):
    try:
        await ctx.step("open", object)
    except Exception:
        return "swallowed"


async def too_large(ctx):
    await ctx.step("read", lambda: "x" * 2**20)


async def collects_inside(ctx):
    await ctx.step("mail", ctx.on_success, "select 1")


async def nested(ctx):
    await ctx.step("outer", ctx.step, "inner", int)


async def waits_in_transaction(ctx):
    async with ctx.transaction():
        await ctx.sleep("nap", 1)


async def forgets_the_function(ctx):
    await ctx.step("charge", 7)


async def too_many(ctx):
    while True:
        await ctx.step("again", int)


@pytest.mark.parametrize(
    ("process", "error"),
    [
        (side_by_side, "two steps named 'same' run side by side"),
        (unstorable, "step 'open' finished, but its result cannot be stored: .* object"),
        (too_large, "step 'read' finished, .* limited to 1 MiB"),
        (collects_inside, "on_success cannot be used inside step 'mail'"),
        (nested, "ctx.step cannot be used inside step 'outer'"),
        (waits_in_transaction, "ctx.sleep cannot be used in a transaction"),
        (forgets_the_function, "Step 'charge' needs a function"),
        (too_many, "step 'again' is past the limit of 20 steps"),
    ],
)
async def test_misuse_fails_the_job_and_says_why(start, monkeypatch, process, error):
    monkeypatch.setattr(journal, "MAX_STEPS", 20)
    with pytest.raises(JobFailed, match=error):
        await finish(*await start(process, tries=1))


async def test_retrying_from_a_step_calls_it_again_and_keeps_later_messages(start, calls):
    async def process(ctx):
        await ctx.step("a", calls.note, "a")
        await ctx.step("b", calls.note, "b")
        calls.append(await ctx.receive("answer"))
        if len(calls) == 3:
            raise Fail("b was wrong")

    box, job_id = await start(process)
    await box.send(job_id, "answer", "yes")
    await box.drain()
    with pytest.raises(UnknownId, match="no step 9"):
        await box.jobs.retry_from(job_id, 9)
    assert (await box.jobs.retry_from(job_id, 2)).ids == [job_id]
    await finish(box, job_id)
    assert calls == ["a", "b", "yes", "b", "yes"]
    assert (await box.jobs.retry_from(job_id, 1)).ids == []
    assert len(await box.jobs.steps(job_id)) == 3


async def test_secrets_are_masked_in_steps_and_stored_in_no_error(open_box):
    class Child(Job):
        key: str
        secret = ("key",)

        async def handle(self, ctx):
            return self.key

    class Login(Job):
        password: str
        secret = ("password",)

        async def handle(self, ctx):
            assert await ctx.step("echo", lambda: (self.password,)) == (self.password,)
            await ctx.run("child", Child(key="the child's key"))
            try:
                await ctx.step("parse", int, self.password)
            except ValueError:
                await ctx.receive(self.password)

    box = await open_box(Login, Child)
    job_id = await box.dispatch(Login(password="hunter2"))
    await box.drain()
    steps = await box.jobs.steps(job_id)
    assert [step.result for step in steps[:2]] == [["********"], ["********"]]
    stored = await box.db.fetchval("select s::text from postbox.steps s where name = 'parse'")
    assert "hunter2" not in f"{steps} {stored} {await box.jobs.why(job_id)}"


@pytest.mark.parametrize("ending", ["succeeded", "cancelled", "deleted"])
async def test_steps_and_messages_go_when_their_job_does(start, ending):
    async def process(ctx):
        await ctx.step("a", int)
        await ctx.receive("go")

    box, job_id = await start(process)
    await box.send(job_id, "unread")
    await box.drain()
    it = JobFilter(ids=[job_id])
    if ending == "succeeded":
        await box.send(job_id, "go")
        await box.drain()
    else:
        await (box.jobs.cancel(it) if ending == "cancelled" else box.jobs.delete(it))
    if ending != "deleted":
        await reaches(box, job_id, ending)
        for days in (2, 8):
            assert len(await box.jobs.steps(job_id)) == 2
            await box.travel(days * 86_400)
            await box.db.execute("select postbox.prune_history(), postbox.prune()")
    assert (await box.jobs.steps(job_id), await box.jobs.unread(job_id)) == ([], {})


async def test_inline_it_calls_steps_skips_sleeps_and_stores_nothing(open_box):
    class Child(Job):
        async def handle(self, ctx):
            return await ctx.step("a", int, "7")

    class Process(Job):
        async def handle(self, ctx):
            await ctx.sleep("nap", 3600)
            with pytest.raises(TimeoutError):
                await ctx.receive("answer", timeout=3600)
            return await ctx.run("child", Child())

    class Unstorable(Job):
        async def handle(self, ctx):
            await unstorable(ctx)

    box = await open_box()
    assert await box.dispatch_sync(Process()) == 7
    with pytest.raises(Fail, match="step 'open'"):
        await box.dispatch_sync(Unstorable())
    assert await box.db.fetchval("select count(*) from postbox.steps") == 0
