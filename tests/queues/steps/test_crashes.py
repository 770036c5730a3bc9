"""Random processes, while their workers are killed and the database crashes.

For a longer run, set STEP_SEEDS to the number of seeds.
"""

import asyncio
import os
import random
import signal
from functools import partial

import pytest

from postbox import JobFilter, Postbox
from postbox.database.private import PrivateServer
from tests.queues.steps import processes
from tests.queues.steps.processes import TABLES, Process
from tests.queues.support import settled, until

PROCESSES = 90
ROUNDS = 3
ACCOUNTS = 40
ACTIONS = ["call", "call", "pay", "stumble", "sleep", "receive", "run", "refund"]
STEPS = "select count(*) from postbox.steps"


@pytest.fixture
def server(tmp_path):
    server = PrivateServer(tmp_path / "pg", durable=True)
    with server.running():
        yield server


async def crash(server):
    pid_file = server.data / "postmaster.pid"
    os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
    await until(lambda: not pid_file.exists())
    await asyncio.to_thread(server.start)


async def send_words(box, chance, scripts):
    """Each is the place of the action that must receive it."""
    for job_id, script in scripts.items():
        for place in [place for place, action in enumerate(script) if action == "receive"]:
            await asyncio.sleep(chance.random() / 100)
            if chance.random() < 0.5:
                await box.send(job_id, "word", place)
            else:
                await box.db.execute("select postbox.send($1, 'word', $2)", job_id, str(place))


async def have_stored(box, steps):
    await until(lambda: box.db.fetchval(f"select ({STEPS}) >= $1", steps), patience=60)


@pytest.mark.parametrize("seed", range(int(os.environ.get("STEP_SEEDS", "1"))))
async def test_every_process_ends_as_if_nothing_had_happened(server, workers, seed):
    chance = random.Random(seed)
    scripts = {}
    cancelled = set()
    start_worker = partial(workers.start, server.url(), processes.__name__, concurrency=20)
    async with Postbox.connect(server.url()) as box:
        await box.migrate()
        await box.db.execute(TABLES)
        running = [start_worker() for _ in range(2)]
        for number in range(ROUNDS):
            steps_before = await box.db.fetchval(STEPS)
            new = [chance.choices(ACTIONS, k=8) for _ in range(PROCESSES // ROUNDS)]
            ids = await box.dispatch_many(
                Process(account=chance.randrange(ACCOUNTS), script=script) for script in new
            )
            new = dict(zip(ids, new, strict=True))
            scripts |= new
            await have_stored(box, steps_before + 25)
            assert [worker.poll() for worker in running] == [None, None]
            running.pop(chance.randrange(2)).kill()
            running.append(start_worker())
            await send_words(box, chance, new)
            cancelled.update(await box.jobs.cancel(JobFilter(ids=chance.sample(ids, 3))))
            if number == 1:
                await crash(server)
        await settled(box, patience=90)

        jobs = {job.id: job for job in await box.jobs.find(JobFilter(name="Process"), limit=1000)}
        succeeded = [job_id for job_id in scripts if jobs[job_id].state == "succeeded"]
        assert {jobs[job_id].state for job_id in cancelled} <= {"cancelled", "succeeded"}
        assert set(scripts) - cancelled <= set(succeeded)
        assert [jobs[job_id].result for job_id in succeeded] == [list(range(8))] * len(succeeded)
        assert [await box.jobs.unread(job_id) for job_id in succeeded] == [{}] * len(succeeded)
        endings = "select array_agg(job order by job) from events where what = 'ended'"
        assert await box.db.fetchval(endings) == succeeded
        sequences = "select array_agg(job order by id) from events group by account"
        assert [jobs for (jobs,) in await box.db.fetch(sequences) if jobs != sorted(jobs)] == []
        assert await box.db.fetchval("select bool_or(was_stored) from calls") is False

        paid = [tuple(row) for row in await box.db.fetch("select * from payments order by 1, 2")]
        assert len(set(paid)) == len(paid)
        assert [payment for payment in paid if payment[0] in succeeded] == [
            (job_id, place)
            for job_id in succeeded
            for place, action in enumerate(scripts[job_id])
            if action in ("pay", "refund")
        ]
