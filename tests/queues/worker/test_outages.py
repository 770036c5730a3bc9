import asyncio
import os
import signal
import subprocess
import uuid
from contextlib import suppress

import pytest

from postbox import DatabaseAway, Job, Postbox
from postbox.database.private import PrivateServer
from postbox.queues.runtime import listener
from tests.queues.proxy import Proxy
from tests.queues.support import reaches, row, settled, states, until


class Counts(Job):
    text: str = ""
    tries = 1

    async def handle(self, ctx):
        ctx.deps.append(ctx.id)
        return self.text or None


@pytest.fixture
async def proxy(database_url):
    async with Proxy(database_url).running() as proxy:
        yield proxy


async def test_a_database_crash_spends_no_try_keeps_outcomes_and_restores_all_slots(tmp_path, work):
    go = asyncio.Event()
    running = set()

    class Waits(Job):
        queries: bool
        tries = 1

        async def handle(self, ctx):
            ctx.deps.append(ctx.id)
            running.add(ctx.id)
            try:
                await go.wait()
                if self.queries:
                    await ctx.db.execute("select")
            finally:
                running.remove(ctx.id)

    server = PrivateServer(tmp_path / "pg", durable=True)
    with server.running() as url:
        async with Postbox.connect(url, jobs=[Waits], deps=[]) as box:
            await box.migrate()
            quiet, querying = await box.dispatch_many([Waits(queries=False), Waits(queries=True)])
            worker = work(box, concurrency=5)
            await until(lambda: len(running) == 2)
            pid_file = server.data / "postmaster.pid"
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
            await until(lambda: not pid_file.exists())
            go.set()
            await until(lambda: not running)
            await asyncio.to_thread(server.start)
            await settled(box)
            assert (box.deps.count(quiet), box.deps.count(querying)) == (1, 2)
            assert [(await row(box, job))["attempts"] for job in (quiet, querying)] == [1, 1]

            go.clear()
            await box.dispatch_many([Waits(queries=False)] * 9)
            await until(lambda: len(running) == 5)
            worker.cancel()
            await asyncio.wait([worker])


async def test_jobs_stop_before_the_lease_ends_when_it_cannot_be_renewed(open_box, proxy, work):
    started = asyncio.Event()
    stopped = asyncio.Event()

    class Endless(Job):
        async def handle(self, ctx):
            if not stopped.is_set():
                started.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    stopped.set()

    direct = await open_box()
    box = await open_box(Endless, url=proxy.url)
    job_id = await direct.dispatch(Endless())
    work(box, lease=3)
    await started.wait()
    proxy.flowing.clear()
    await stopped.wait()
    assert await direct.db.fetchval("select expires_at > clock_timestamp() from postbox.processes")
    proxy.cut()
    proxy.flowing.set()
    assert (await reaches(direct, job_id, "succeeded"))["attempts"] == 1


async def test_a_claim_whose_answer_is_lost_is_made_good(open_box, proxy, work):
    direct = await open_box()
    box = await open_box(Counts, url=proxy.url, deps=[])
    work(box, ["default", "marked"])
    await direct.result(await direct.dispatch(Counts()), timeout=10)
    await until(lambda: direct.db.fetchval("select count(*) from postbox.waiters"))
    proxy.lose_reply_to = (
        await direct.db.fetchval("select postbox.lane('marked', 'Counts', false)")
    ).to_bytes(8, signed=True)
    job_id = await direct.dispatch(Counts(), queue="marked")
    await reaches(direct, job_id, "succeeded")
    assert (
        box.deps.count(job_id),
        await direct.db.fetchval("select epoch from postbox.processes"),
    ) == (1, 1)


async def test_an_outcome_whose_answer_is_lost_is_recorded_once(open_box, proxy, work):
    direct = await open_box()
    box = await open_box(Counts, url=proxy.url, deps=[])
    proxy.lose_reply_to = b'"the result"]'
    await direct.dispatch_many([Counts(text="the result"), Counts()])
    work(box, concurrency=1)
    await settled(direct)
    assert (proxy.lose_reply_to, len(box.deps), await states(direct)) == (None, 2, {"succeeded": 2})


async def test_polling_delivers_while_the_listener_is_stalled_and_then_listening_resumes(
    open_box, proxy, work, monkeypatch
):
    monkeypatch.setattr(listener, "PROBE_EVERY", 0.3)
    box = await open_box(Counts, deps=[], listen_url=proxy.url)
    hints = []
    box.listener.subscribe(hints.append, ["default"])
    work(box, poll=0.05)
    await until(lambda: box.db.fetchval("select count(*) from postbox.waiters"))
    proxy.flowing.clear()
    hints.clear()
    await box.result(await box.dispatch(Counts()), timeout=10)
    assert not any(hint.name for hint in hints)
    proxy.stall_after = b"\x01"
    proxy.flowing.set()
    await until(lambda: proxy.stall_after is None)
    hints.clear()
    async with asyncio.timeout(20):
        while not any(hint.name for hint in hints):
            await box.result(await box.dispatch(Counts()))


async def test_a_worker_can_stop_while_the_network_is_frozen(open_box, proxy, work, monkeypatch):
    # A job that is slower to stop ends pytest.
    monkeypatch.setattr("postbox.queues.worker.shutdown.FLUSH_TIMEOUT", 2)

    class Queries(Job):
        async def handle(self, ctx):
            ctx.deps.append(ctx.id)
            async with ctx.transaction():
                await ctx.db.execute("select pg_sleep(30)")

    direct = await open_box()
    box = await open_box(Queries, url=proxy.url, deps=[])
    stop = asyncio.Event()
    await direct.dispatch(Queries())
    worker = work(box, stop=stop, grace=0.1, lease=4)
    sleeping = (
        "select count(*) from pg_stat_activity where datname = "
        "current_database() and wait_event = 'PgSleep'"
    )
    await until(lambda: direct.db.fetchval(sleeping))
    proxy.flowing.clear()
    stop.set()
    assert await asyncio.wait_for(worker, 20) == "stopped"


@pytest.mark.parametrize("table", ["runs", "logs"])
async def test_a_worker_leaves_in_order_when_its_figures_or_logs_are_refused(open_box, table):
    class Logs(Job):
        async def handle(self, ctx):
            ctx.log.info("a line")

    box = await open_box(Logs)
    await box.db.execute(f"alter table postbox.{table} add check (false)")
    await box.dispatch(Logs())
    assert await box.work(max_jobs=1) == "max_jobs"
    assert (await states(box), await box.queues.processes()) == ({"succeeded": 1}, [])


async def test_one_blocked_outcome_does_not_hold_up_the_rest(open_box, work):
    go = asyncio.Event()

    class Waits(Job):
        async def handle(self, ctx):
            await go.wait()

    box = await open_box(Waits)
    ids = await box.dispatch_many([Waits()] * 4)
    work(box)
    await reaches(box, ids[0], "running")
    async with box.db.acquire() as connection, connection.transaction():
        await connection.execute("select from postbox.live where id = $1 for update", ids[0])
        go.set()
        await until(lambda: box.db.fetchval("select count(*) = 3 from postbox.history"))
    await settled(box)


async def test_an_exhausted_connection_limit_pauses_work_says_why_and_resumes(
    open_box, database_url, work, caplog
):
    admin = await open_box()
    role = f"few_{uuid.uuid4().hex}"
    await admin.db.execute(f"create role {role} login in role pg_read_all_data, pg_write_all_data")
    box = await open_box(Counts, url=database_url.replace("postbox@", f"{role}@"), deps=[])
    work(box, poll=0.05)
    await admin.result(await admin.dispatch(Counts()), timeout=10)
    await admin.db.execute(f"alter role {role} connection limit 0")
    await admin.db.execute(
        "select pg_terminate_backend(pid) from pg_stat_activity where usename = $1", role
    )
    await until(lambda: "work is paused" in caplog.text and "too many connections" in caplog.text)
    job_id = await admin.dispatch(Counts())
    await admin.db.execute(f"alter role {role} connection limit -1")
    assert (await reaches(admin, job_id, "succeeded"))["attempts"] == 1


async def test_a_full_disk_pauses_work_says_why_and_resumes(tmp_path, work, caplog):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=120m", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs privileges")
    try:
        with PrivateServer(disk / "pg").running() as url:
            async with Postbox.connect(url, jobs=[Counts], deps=[]) as box:
                await box.migrate()
                await box.dispatch_many([Counts()] * 3_000)
                with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
                    while ballast.write(bytes(4096)):
                        pass
                with pytest.raises(DatabaseAway, match="No space left"):
                    await box.dispatch_many([Counts()] * 3_000)
                os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - 100_000)
                worker = work(box)
                await until(lambda: "No space left on device" in caplog.text)
                (disk / "ballast").unlink()
                await settled(box)
                assert (len(box.deps), await states(box)) == (3_000, {"succeeded": 3_000})
                worker.cancel()
                await asyncio.wait([worker])
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


async def test_a_job_runs_again_if_a_failover_lost_its_completing_transaction(open_box):
    undo = "delete from paid; update postbox.live set completed_at = null"
    lost = asyncio.Event()

    class Pay(Job):
        tries = 1

        async def handle(self, ctx):
            async with ctx.transaction(complete=True):
                await ctx.db.execute("insert into paid default values")
            if not lost.is_set():
                await ctx.db.execute(undo)  # as on a standby that has the claim, and nothing later
                lost.set()
                await asyncio.sleep(0)  # so that it ends while a plain success waits to commit

    class Plain(Job):
        async def handle(self, ctx):
            await lost.wait()

    box = await open_box(Pay, Plain)
    await box.db.execute("create table paid ()")
    await box.dispatch_many([Plain(), Pay()])
    await box.drain()
    assert await box.db.fetchval("select count(*) from paid") == 1
    assert await states(box) == {"succeeded": 2}
