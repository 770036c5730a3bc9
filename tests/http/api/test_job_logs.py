import logging
import socket
from types import SimpleNamespace

import anyio
import pytest

from postbox import Job, JobFilter
from postbox.queues.errors import DatabaseAway
from postbox.queues.running import job_logs
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool
from tests.http.api.support import PLAIN, Flaky, Greet, get, until


class Chatty(Job):
    lines: int = 1
    password: str = "hunter2"

    tries = 2
    backoff = 0
    secret = ("password",)

    def handle(self, ctx):
        for line in range(self.lines):
            ctx.log.info("line %d with %s", line, self.password)
        ctx.log.debug("too fine")
        if ctx.attempt == 1:
            raise RuntimeError("once more")


class Awkward(Job):
    async def handle(self, ctx):
        ctx.log.info("%d", "no number")
        ctx.log.info("nul \0 in https://example.com/?key=abcdef123 %s", "x" * 10_000)
        try:
            raise KeyError("lost")
        except KeyError:
            ctx.log.exception("caught")
        await anyio.sleep_forever()


@pytest.fixture
async def service(start_service):
    return await start_service(**PLAIN | {"jobs": [Chatty, Awkward, Flaky, Greet]})


async def logged(service, job):
    lines = (await get(service, f"/api/jobs/{job}/logs", limit=1000))["items"]
    return [(line["attempt"], line["level"], line["message"]) for line in reversed(lines)]


async def stored_lines(service):
    return await service.db.fetchval("select count(*) from postbox.logs")


async def test_each_attempt_keeps_its_last_lines_with_secrets_masked(service):
    job = await service.box.dispatch(Chatty(lines=250))
    await service.drain()
    expected = [
        (attempt, "info", f"line {line} with ********")
        for attempt in (1, 2)
        for line in range(50, 250)
    ]
    assert await logged(service, job) == expected


async def test_lines_stored_at_different_times_share_one_bound(service):
    job = await service.box.dispatch(Chatty(lines=150))
    await service.db.execute(
        "insert into postbox.logs (job, attempt, at, level, message)"
        " select $1, 1, now(), 'info', 'earlier' from generate_series(1, 150)",
        job,
    )
    await service.drain()
    assert [message for _, _, message in await logged(service, job)].count("earlier") == 50


async def test_a_running_jobs_lines_show_whatever_they_hold(service, caplog):
    # They are stored whatever the process's own log lets through.
    caplog.set_level(logging.CRITICAL, "postbox.job")
    job = await service.box.dispatch(Awkward())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(service.box.work)
        (_, _, long), (_, level, caught) = await until(lambda: logged(service, job))
        tasks.cancel_scope.cancel()
    assert long.startswith("nul \\x00 in https://example.com/?key=******** xxx")
    assert len(long) < 2100
    assert (level, caught.splitlines()[-1]) == ("error", "KeyError: 'lost'")


async def test_a_job_that_logs_nothing_stores_nothing_even_when_it_fails(service):
    await service.box.dispatch_many([Greet(who="Ada"), Flaky()])
    await service.drain()
    assert await stored_lines(service) == 0


async def test_lines_go_when_their_job_does(service):
    deleted, pruned = await service.box.dispatch_many([Chatty(), Chatty()])
    await service.drain()
    await service.box.jobs.delete(JobFilter(ids=[deleted]))
    await service.box.travel(8 * 86_400)
    await service.db.execute("select postbox.prune()")
    assert await stored_lines(service) == len(await logged(service, pruned)) == 2
    await service.db.execute("truncate postbox.history; select postbox.prune()")
    assert await stored_lines(service) == 0


def running_job(**fields):
    return SimpleNamespace(lines_logged=0, claim=SimpleNamespace(earlier_runs={}), **fields)


async def test_lines_outlast_an_outage_while_they_are_stored(service, monkeypatch):
    job = await service.box.dispatch(Greet(who="Ada"))
    ctx = running_job(id=job, attempt=1)
    service.box.logs.add(ctx, "info", "before")
    with monkeypatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = EnginePool(f"postgresql://127.0.0.1:{closed.getsockname()[1]}/none")
        patch.setattr(service.box.logs, "_db", EngineDatabase(nowhere, PATIENT, silence=1))
        with pytest.raises(DatabaseAway):
            await service.box.logs.store()
    service.box.logs.add(ctx, "info", "after")
    await service.box.logs.store()
    assert await logged(service, job) == [(1, "info", "before"), (1, "info", "after")]


async def test_the_lines_that_wait_are_bounded_for_all_jobs_together(service, monkeypatch, caplog):
    monkeypatch.setattr(job_logs, "MOST_WAITING", 10_000)
    for job in range(100):
        ctx = running_job(id=job, attempt=1)
        service.box.logs.add(ctx, "info", "x" * 500)
    await service.box.logs.store()
    assert await stored_lines(service) == 10
    assert "90 lines of jobs' logs were not stored" in caplog.text
