import asyncio
import contextvars
from datetime import UTC, datetime, timedelta

from postbox import Job, JobFilter
from tests.queues.jobs import Note, Script
from tests.queues.support import reaches, row, settled, states, until


class Other(Note):
    pass


async def test_a_job_runs_and_its_history_and_result_are_kept(open_box):
    box = await open_box(Note, deps=[])
    job_id = await box.dispatch(Note(text="héllo\n"))
    await box.drain()
    job = await row(box, job_id)
    assert (job["state"], job["attempts"], box.deps) == ("succeeded", 1, ["héllo\n"])
    assert job["created_at"] < job["started_at"] < job["finished_at"]
    assert await box.result(job_id) == "héllo\n"


async def test_priority_comes_first_and_then_age_across_names(open_box):
    box = await open_box(Note, Other, deps=[])
    await box.dispatch_many([Note(text="a"), Other(text="b"), Note(text="c")])
    await box.dispatch(Other(text="last"), priority=-1)
    await box.dispatch(Note(text="first"), priority=5)
    await box.drain(concurrency=1)
    assert box.deps == ["first", "a", "b", "c", "last"]


async def test_strict_order_empties_the_first_queue_first(open_box):
    box = await open_box(Note, deps=[])
    await box.dispatch(Note(text="low"), queue="low", priority=9)
    await box.dispatch_many([Note(text="high")] * 2, queue="high")
    await box.work(["high", "low"], 1, balance="strict", until_empty=True)
    assert box.deps == ["high", "high", "low"]


async def test_a_delayed_job_waits_for_its_time_and_says_so(open_box):
    box = await open_box(Note, deps=[])
    delayed = await box.dispatch(Note(text="delay"), delay=timedelta(hours=1))
    await box.dispatch(Note(text="at"), at=datetime.now(UTC) + timedelta(hours=3))
    await box.drain()
    assert (await row(box, delayed))["state"] == "scheduled"
    assert "due at" in await box.jobs.why(delayed)
    await box.travel(3601)
    await box.drain()
    assert box.deps == ["delay"]


async def test_new_and_due_jobs_start_without_polling(open_box, work):
    box = await open_box(Note, deps=[])
    work(box, poll=600)
    await until(lambda: box.db.fetchval("select count(*) from postbox.waiters"))
    await box.result(await box.dispatch(Note()), timeout=10)
    await box.result(await box.dispatch(Note(), delay=0.2), timeout=10)
    assert await states(box) == {"succeeded": 2}


async def test_no_more_handlers_run_at_once_than_there_are_slots(open_box):
    running, most = set(), []

    class Busy(Job):
        async def handle(self, ctx):
            running.add(ctx.id)
            most.append(len(running))
            await asyncio.sleep(0.005)
            running.remove(ctx.id)

    box = await open_box(Busy)
    await box.dispatch(Busy())
    await box.db.execute("analyze postbox.live")
    await box.dispatch_many([Busy()] * 40)
    await box.drain(concurrency=2)
    assert (len(most), max(most)) == (41, 2)


async def test_large_arguments_are_claimed_a_few_at_a_time(open_box):
    box = await open_box(Note, deps=[])
    await box.dispatch_many([Note(text="x" * 200_000)] * 30)
    await box.drain(concurrency=10)
    claims = await box.db.fetch(
        "select count(*) from postbox.history group by started_at order by started_at"
    )
    assert [count for (count,) in claims][:1] == [10]
    assert (max(count for (count,) in claims[1:]), box.deps) == (2, ["x" * 200_000] * 30)


async def test_context_variables_do_not_pass_from_job_to_job(open_box):
    tenant = contextvars.ContextVar("tenant", default=None)

    class Sets(Job):
        async def handle(self, ctx):
            ctx.deps.append(tenant.get())
            tenant.set(ctx.id)

    box = await open_box(Sets, deps=[])
    await box.dispatch_many([Sets()] * 9)
    await box.drain(concurrency=3)
    assert box.deps == [None] * 9


async def test_a_job_that_cannot_be_decoded_fails_alone_and_an_unknown_one_waits(open_box):
    box = await open_box(Note, deps=[])
    bad = await box.db.fetchval("""select postbox.dispatch('Note', '{"text": 7}')""")
    stranger = await box.db.fetchval("select postbox.dispatch('Stranger')")
    await box.dispatch(Note(text="fine"))
    await box.drain()
    assert box.deps == ["fine"]
    assert "$.text" in (await row(box, bad))["error"]
    job = await row(box, stranger)
    assert (job["state"], job["wait_reason"]) == (
        "ready",
        "no running process knows the job Stranger",
    )


async def test_a_host_that_lacks_a_key_leaves_the_job_and_says_why(open_box, work):
    class NeedsKey(Note):
        @classmethod
        def missing(cls, deps):
            return "no API key is set" if deps is None else None

    keyless, keyed = await open_box(NeedsKey), await open_box(NeedsKey, deps=[])
    job_id = await keyless.dispatch(NeedsKey())
    work(keyless)
    await until(
        lambda: keyless.db.fetchval("select wait_reason = 'no API key is set' from postbox.jobs")
    )
    await keyed.drain()
    assert (await row(keyed, job_id))["state"] == "succeeded"


async def test_jobs_queued_under_a_former_name_still_run(open_box):
    class Renamed(Note):
        former_names = ("Note",)

    box = await open_box(Renamed, deps=[])
    await box.dispatch(Note(text="old"))
    await box.drain()
    assert box.deps == ["old"]


async def test_chunks_get_due_jobs_together_with_an_outcome_each(open_box):
    class Lookup(Job):
        n: int
        chunk = 4
        tries = 1

        @classmethod
        async def handle_many(cls, jobs, ctx):
            ctx.deps.append([job.n for job in jobs])
            return [ValueError() if job.n == 5 else None for job in jobs]

    box = await open_box(Lookup, deps=[])
    await box.dispatch_many(Lookup(n=n) for n in range(10))
    await box.drain()
    assert box.deps == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert await states(box) == {"succeeded": 9, "failed": 1}


async def test_a_chunk_waits_to_fill_but_not_past_chunk_wait(open_box, work):
    class Patient(Job):
        chunk = 3
        chunk_wait = 60

        @classmethod
        async def handle_many(cls, jobs, ctx):
            ctx.deps.append(len(jobs))

    box = await open_box(Patient, deps=[])
    await box.dispatch_many([Patient()] * 4)
    work(box)
    await until(lambda: box.deps)
    await box.dispatch_many([Patient()] * 3)
    await until(lambda: len(box.deps) == 2)
    await box.travel(61)
    await settled(box)
    assert box.deps == [3, 3, 1]


async def test_a_transaction_commits_its_effects_and_dispatches_together(open_box):
    class Writes(Job):
        fails: bool
        tries = 1

        async def handle(self, ctx):
            async with ctx.transaction(complete=True):
                await ctx.db.execute("insert into effects values ($1)", self.fails)
                await ctx.dispatch(Note(text=f"after {self.fails}"))
                if self.fails:
                    raise ValueError
            return "kept"

    box = await open_box(Writes, Note, deps=[])
    await box.db.execute("create table effects (failed boolean)")
    _, good = await box.dispatch_many([Writes(fails=True), Writes(fails=False)])
    await box.drain()
    assert await box.db.fetchval("select array_agg(failed) from effects") == [False]
    assert (box.deps, await box.result(good)) == (["after False"], "kept")


async def test_cancelling_the_worker_puts_running_jobs_back_at_no_cost(open_box, work):
    class Endless(Job):
        async def handle(self, ctx):
            await asyncio.Event().wait()

    box = await open_box(Endless)
    job_id = await box.dispatch(Endless())
    worker = work(box)
    await reaches(box, job_id, "running")
    worker.cancel()
    await asyncio.wait([worker])
    job = await row(box, job_id)
    assert (job["state"], job["attempts"]) == ("ready", 0)

    work(box)
    await reaches(box, job_id, "running")
    assert await box.jobs.cancel(JobFilter(ids=[job_id])) == [job_id]
    await reaches(box, job_id, "cancelled")


async def test_a_paused_queue_says_so_and_resumes(open_box, work):
    box = await open_box(Note, deps=[])
    await box.queues.pause("default")
    job_id = await box.dispatch(Note())
    await box.drain()
    assert await box.jobs.why(job_id) == "queue default is paused"
    work(box)
    await box.queues.resume("default")
    await reaches(box, job_id, "succeeded")


async def test_middleware_wraps_handlers_and_events_follow_commits(open_box):
    seen = []

    async def around(job, ctx, proceed):
        seen.append("before")
        return await proceed()

    class Twice(Script):
        backoff = 0

    box = await open_box(Twice, deps=[ValueError("once"), None], middleware=[around])
    for name in ("succeeded", "retrying"):
        box.on(name, lambda event: seen.append((event.name, event.attempt, event.error)))
    await box.dispatch(Twice())
    await box.drain()
    assert seen == ["before", ("retrying", 1, "ValueError: once"), "before", ("succeeded", 2, None)]
