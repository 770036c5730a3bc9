import asyncio
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from postbox import JobFilter, Postbox
from postbox.queues.children import children
from tests.queues import child_jobs as jobs
from tests.queues.support import reaches, row, states, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
async def box(open_box):
    return await open_box(*jobs.JOBS)


async def result_of(box, job):
    job_id = await box.dispatch(job)
    await box.drain(["default"])
    return await box.result(job_id, timeout=5)


async def pids_in(path):
    pids = (await until(lambda: path.exists() and path.read_text())).split()
    assert len(pids) == 3
    return pids


def living(pids):
    return [pid for pid in pids if Path("/proc", pid).exists()]


async def test_a_child_may_print_and_read_and_its_log_is_stored(box, capfd):
    job_id = await box.dispatch(jobs.Noisy())
    await box.drain()
    assert await states(box) == {"succeeded": 1}
    assert [line.message for line in await box.logs.of_job(job_id)] == ["read ''"]
    assert "from Python\nfrom a tool\n" in capfd.readouterr().out


async def test_a_child_uses_its_context_and_gets_its_errors(box):
    queued, results, is_last_try = await result_of(box, jobs.Talks())
    assert (await row(box, queued))["queue"] == "later"
    assert (results, is_last_try) == ([], True)


async def test_what_a_child_collects_commits_only_with_its_success(box):
    await box.db.execute("create table effects (job bigint)")
    good, _ = await box.dispatch_many([jobs.Writes(fails=False), jobs.Writes(fails=True)])
    await box.drain(["default"])
    assert await box.db.fetchval("select array(table effects)") == [good]
    assert await states(box) == {"succeeded": 1, "failed": 1, "ready": 1}


async def test_a_childs_progress_shows_while_it_runs(box, work, tmp_path):
    job_id = await box.dispatch(jobs.Gated(path=str(tmp_path / "go")))
    work(box)

    async def progress():
        return (await box.jobs.get(job_id)).progress

    assert await until(progress) == (1, 2)


async def test_a_timeout_kills_the_whole_tree_before_the_outcome_is_recorded(box, tmp_path):
    job_id = await box.dispatch(jobs.BriefTree(path=str(tmp_path / "pids")))
    await box.drain()
    assert "timed out" in (await row(box, job_id))["error"]
    assert not living(await pids_in(tmp_path / "pids"))
    assert await result_of(box, jobs.Pid()) != os.getpid()


async def test_a_cancellation_kills_the_whole_tree(box, work, tmp_path):
    job_id = await box.dispatch(jobs.Tree(path=str(tmp_path / "pids")))
    work(box, poll=0.05)
    pids = await pids_in(tmp_path / "pids")
    assert living(pids) == pids
    await box.jobs.cancel(JobFilter(ids=[job_id]))
    await reaches(box, job_id, "cancelled")
    assert not living(pids)


async def test_the_whole_tree_dies_with_a_killed_worker(box, workers, tmp_path):
    worker = workers.start(box.url, lease=10)
    await box.dispatch(jobs.Tree(path=str(tmp_path / "pids")))
    pids = await pids_in(tmp_path / "pids")
    worker.kill()
    await until(lambda: not living(pids))


async def test_each_way_to_end_is_named_and_spares_the_next_job(box):
    expected = {
        "killed": "the child process was killed by SIGKILL",
        "exits": "the child process exited with status 3",
        "stubborn": "Stubborn: cannot be unpickled",
        "lambda": "what it returned cannot be stored",
        "db": "has no ctx.db",
    }
    ids = await box.dispatch_many([jobs.Ends(how=how) for how in expected])
    await box.dispatch_many([jobs.Ends(how="release"), jobs.Pid()])
    await box.drain()
    for job_id, error in zip(ids, expected.values(), strict=True):
        assert error in (await row(box, job_id))["error"]
    assert await states(box) == {"failed": 5, "scheduled": 1, "succeeded": 1}
    assert "child_jobs.py" in (await box.jobs.attempts(ids[2]))[0].traceback


async def test_a_child_is_reused_but_its_context_variables_are_not(box):
    pid, _ = await result_of(box, jobs.Tenant())
    assert await result_of(box, jobs.Tenant()) == [pid, None]


async def test_a_child_that_died_while_idle_costs_no_try(box):
    pid = await result_of(box, jobs.Pid())
    os.kill(pid, signal.SIGKILL)
    await until(lambda: not living([str(pid)]))
    assert await result_of(box, jobs.Pid()) != pid


async def test_ctrl_c_while_a_child_starts_costs_no_try(box, monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            started.append(self.pid)
            if len(started) == 1:
                self.send_signal(signal.SIGINT)

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    assert await result_of(box, jobs.Pid())


async def test_a_child_outlasts_sigterm_and_its_own_forks_do_not(box):
    assert await result_of(box, jobs.Forks()) == -signal.SIGTERM


async def test_a_worker_claims_no_more_than_its_children_can_start(box, work, tmp_path):
    cores = children.cores()
    await box.dispatch_many([jobs.Gated(path=str(tmp_path / "go"))] * (cores + 5))
    work(box, concurrency=cores + 20, poll=0.02)
    seen = await until(lambda: states_once_running(box))
    assert seen == {"running": cores, "ready": 5}
    await asyncio.sleep(0.2)
    assert await states(box) == seen


async def states_once_running(box):
    found = await states(box)
    return "running" in found and found


async def test_a_job_behind_a_long_one_is_put_back_and_its_timeout_has_not_run(
    box, work, tmp_path, monkeypatch
):
    monkeypatch.setattr(children, "CLAIM_AHEAD", 100)
    await result_of(box, jobs.Hasty())
    await box.dispatch(jobs.Gated(path=str(tmp_path / "go")))
    work(box, children=1, poll=0.02)
    await until(lambda: states_once_running(box))
    hasty = await box.dispatch(jobs.Hasty())
    await reaches(box, hasty, "running")
    await reaches(box, hasty, "ready")
    (tmp_path / "go").touch()
    assert (await reaches(box, hasty, "succeeded"))["attempts"] == 1


async def test_children_end_with_their_client(database_url):
    async with Postbox.connect(database_url) as box:
        pid = await box.dispatch_sync(jobs.Pid())
    assert not living([str(pid)])


def test_a_job_may_be_defined_in_the_main_script(tmp_path):
    script = """
        import dataclasses
        from postbox import BlockingPostbox, Job

        @dataclasses.dataclass
        class Size:
            width: int

        class Measure(Job):
            process = True

            def handle(self, ctx):
                return Size(3)

        if __name__ == "__main__":
            print(BlockingPostbox("postgresql://127.0.0.1/unused").dispatch_sync(Measure()))
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]) == b"Size(width=3)\n"
