import asyncio
import threading
from typing import Literal

import pytest

from postbox import Fail, Job, JobFailed, JobFilter, Release, UnknownId
from tests.queues.jobs import Script
from tests.queues.support import reaches, row, states, until


async def seconds_until_due(box, job_id):
    return await box.db.fetchval(
        "select date_part('epoch', ready_at - postbox.now()) from postbox.live where id = $1",
        job_id,
    )


async def test_failures_back_off_and_the_last_runs_the_hook(open_box):
    box = await open_box(Script, deps=[ValueError("one"), ValueError("two"), ValueError("three")])
    job_id = await box.dispatch(Script())
    for wait in (30, 120):
        await box.drain()
        assert wait - 5 < await seconds_until_due(box, job_id) <= wait * 1.05
        await box.travel(wait * 1.05)
    await box.drain()
    job = await row(box, job_id)
    assert (job["state"], job["attempts"], box.deps) == ("failed", 3, ["hook: ValueError: three"])
    attempts = await box.jobs.attempts(job_id)
    assert [attempt.attempt for attempt in attempts] == [1, 2, 3]
    assert "raise step" in attempts[0].traceback
    with pytest.raises(JobFailed, match="three"):
        await box.result(job_id)


async def test_releases_spend_no_try_and_do_not_move_the_backoff(open_box):
    box = await open_box(Script, deps=[Release(0)] * 10 + [ValueError()])
    job_id = await box.dispatch(Script())
    await box.drain()
    assert (await row(box, job_id))["attempts"] == 1
    assert 25 < await seconds_until_due(box, job_id) < 32


async def test_fail_skips_the_remaining_tries_and_retry_starts_afresh(open_box):
    box = await open_box(Script, deps=[Fail("no such book")])
    job_id = await box.dispatch(Script())
    await box.drain()
    assert (await row(box, job_id))["error"] == "no such book"
    assert (await box.jobs.retry(JobFilter(states=["failed"]))).ids == [job_id]
    await box.drain()
    job = await row(box, job_id)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)


async def test_retry_for_counts_backoff_but_not_time_in_line(open_box):
    class Bounded(Script):
        retry_for = 100

    box = await open_box(Bounded, deps=[Release(60), Release(60), Release(60)])
    job_id = await box.dispatch(Bounded())
    for state in ("scheduled", "scheduled", "failed"):
        await box.travel(10_000)
        await box.drain()
        assert (await row(box, job_id))["state"] == state
    assert "retry_for" in (await row(box, job_id))["error"]


@pytest.mark.parametrize(
    "error", [ValueError("nul \0 and \ud800"), SystemExit(3), asyncio.CancelledError()]
)
async def test_any_exception_is_recorded_and_the_worker_goes_on(open_box, error):
    class Once(Script):
        tries = 1
        failed = None

    box = await open_box(Once, deps=[error, None])
    first, _ = await box.dispatch_many([Once(), Once()])
    await box.drain(concurrency=1)
    assert await states(box) == {"failed": 1, "succeeded": 1}
    assert type(error).__name__ in (await row(box, first))["error"]


async def test_a_timeout_spends_a_try_and_spares_the_next_job(open_box):
    class Slow(Job):
        seconds: float
        timeout = 0.5
        tries = 1

        async def handle(self, ctx):
            await asyncio.sleep(self.seconds)

    box = await open_box(Slow)
    slow, _ = await box.dispatch_many([Slow(seconds=60), Slow(seconds=0)])
    await box.drain(concurrency=1)
    assert await states(box) == {"failed": 1, "succeeded": 1}
    assert "timed out after 0.5 s" in (await row(box, slow))["error"]


async def test_a_thread_that_overruns_is_not_retried_while_it_lives(open_box, work):
    leave, seen = threading.Event(), []

    class Blocking(Job):
        timeout = 0.05
        tries = 0  # on a busy machine, later tries overrun too
        backoff = 0

        def handle(self, ctx):
            seen.append(ctx)
            ctx.wait(ctx.progress, 1, 2)
            leave.wait()

    box = await open_box(Blocking)
    job_id = await box.dispatch(Blocking())
    work(box, poll=0.02)
    try:
        await until(lambda: seen and seen[0].interrupted == "timeout")
        await until(lambda: box.db.fetchval("select progress from postbox.job_details"))
        job = await box.jobs.get(job_id)
        assert (job.state, job.progress, len(seen)) == ("running", (1, 2), 1)
    finally:
        leave.set()
    assert (await reaches(box, job_id, "succeeded"))["attempts"] > 1


async def test_secret_arguments_are_masked_in_errors_and_listings(open_box):
    class Login(Job):
        password: str
        secret = ("password",)
        tries = 1

        async def handle(self, ctx):
            raise ValueError(f"refused {self.password}")

        async def failed(self, ctx, error):
            raise Fail(self.password)

    box = await open_box(Login)
    job_id = await box.dispatch(Login(password="hunter" + "2"))
    await box.drain()
    shown = [
        await box.jobs.find(JobFilter()),
        await box.db.fetch("select error || traceback from postbox.errors"),
    ]
    assert "hunter2" not in str([shown[0], [tuple(error) for error in shown[1]]])
    assert (len(shown[0]), (await box.jobs.get(job_id)).error) == (
        2,
        "ValueError: refused ********",
    )


@pytest.mark.parametrize("password", ["hunter2", "raises"])
async def test_a_remote_job_that_cannot_be_decoded_fails_alone_and_shows_no_secret(
    open_box, password
):
    class Visit(Job):
        password: Literal["right", "raises"]
        secret = ("password",)
        remote = True

        def __post_init__(self):
            if self.password == "raises":
                raise KeyError(self.password)

    box = await open_box(Visit)
    bad = await box.db.fetchval(
        "select postbox.dispatch('Visit', jsonb_build_object('password', $1::text))", password
    )
    good = await box.dispatch(Visit(password="right"))
    assert [lease.id for lease in await box.remote.lease([Visit], holder="one", limit=2)] == [good]
    error = (await row(box, bad))["error"]
    assert "do not fit Visit" in error and password not in error


async def test_history_is_pruned_but_failed_jobs_stay(open_box):
    box = await open_box(Script, deps=[None, Fail("kept")])
    succeeded, failed = await box.dispatch_many([Script(), Script()])
    await box.drain(concurrency=1)
    for days in range(1, 11):
        await box.travel(86_400)
        await box.db.execute("select postbox.prune_history(), postbox.prune()")
        assert days > 7 or await row(box, succeeded)
    with pytest.raises(UnknownId):
        await box.jobs.get(succeeded)
    assert len(await box.jobs.attempts(failed)) == 1
