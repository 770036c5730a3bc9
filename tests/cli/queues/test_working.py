import json

import pytest

from tests.cli.queues.shop import Break, Brittle, CallApi, Linger, Report, Say
from tests.project import wait_until


def succeeded(output):
    return [int(line.split()[-2]) for line in output.splitlines() if line.endswith("succeeded")]


def reaches(box, job, state):
    wait_until(lambda: box.dispatched(job, state=state))


def test_queues_are_served_in_strict_order_whatever_their_jobs_priority(project, box):
    ids = {
        queue: box.dispatch_many([Say()] * 3, queue=queue)
        for queue in ("default", "high", "critical", "other")
    }
    ids["low"] = box.dispatch_many([Say()] * 3, queue="low", priority=9)
    output = project.output(
        "queue:work", "database", "--queue=critical,high,default,low", "--stop-when-empty"
    )
    assert succeeded(output) == ids["critical"] + ids["high"] + ids["default"] + ids["low"]
    box.assert_dispatched(Say, queue="other", state="ready", times=3)


def test_once_and_max_jobs_count_across_all_queues(run, box):
    assert run("queue:work --once") == ""
    box.dispatch_many([Say(), CallApi()] * 4)
    assert len(succeeded(run("queue:work --once"))) == 1
    assert len(succeeded(run("queue:work --max-jobs=3 --daemon"))) == 3
    assert len(box.dispatched(state="ready")) == 4


def test_flags_give_tries_timeout_and_backoff_to_jobs_that_set_none(run, box):
    box.dispatch_many([Break(), Brittle(), Linger()])
    run("queue:work --tries=3 --timeout=0.05 --backoff=0,500 --stop-when-empty")
    assert [(job.state, job.attempts) for job in box.dispatched()] == [
        ("scheduled", 2),
        ("failed", 1),
        ("scheduled", 2),
    ]
    box.assert_dispatched(Linger, error="timed out after 0.05 s")
    box.travel(450)
    assert run("queue:work --stop-when-empty") == ""
    box.travel(100)
    assert run("queue:work --tries=3 --timeout=0.05 --stop-when-empty").count(" failed\n") == 2


def test_only_a_lasting_worker_runs_schedules(run, box):
    run("queue:work --once")
    box.travel(86_400)
    run("queue:work --stop-when-empty")
    run("queue:work --max-time=0.2 --no-schedule")
    box.assert_nothing_dispatched()
    run("queue:work --max-jobs=1")
    box.assert_dispatched(Report, times=1)


def test_a_queues_few_slots_bound_the_pool_that_it_joins(start, run, project, box):
    (project.folder / "config.toml").write_text("[queues.careful]\nconcurrency = 2")
    start("queue:work --queue=careful,default")
    assert (
        wait_until(
            lambda: sum(worker["slots"] for worker in json.loads(run("queue:workers --json")))
        )
        == 2
    )


def test_quiet_prints_nothing_and_too_much_memory_exits_with_12(project, box):
    box.dispatch(Say())
    quiet = project.run("queue:work", "--quiet", "--stop-when-empty", "--memory=4000")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    box.assert_dispatched(Say, state="succeeded")
    assert project.run("queue:work", "--memory=1").returncode == 12


@pytest.mark.parametrize("how", ["queue:restart", "SIGTERM"])
def test_a_worker_finishes_its_job_before_it_exits(start, run, project, box, how):
    worker = start("queue:work database --queue=emails,default --sleep=3 --tries=3 --max-time=3600")
    box.dispatch(Linger(until="go"), queue="emails")
    reaches(box, Linger, "running")
    if how == "SIGTERM":
        worker.terminate()
        worker.wait_for("Stopping")
    else:
        assert "Asked 1 worker " in run(how)
    (project.folder / "go").touch()
    assert worker.wait(20) == 0
    box.assert_dispatched(Linger, state="succeeded")


def test_horizon_runs_supervisors_and_obeys_its_commands(start, run, project, box):
    supervisor = (
        '[supervisors.main]\nqueues = ["high", "default"]\nbalance = "simple"\nconcurrency = 6'
    )
    (project.folder / "config.toml").write_text(f'jobs = ["shop"]\n{supervisor}')
    assert "inactive" in run("horizon:status", status=2)
    horizon = start("horizon")
    job = box.dispatch(Linger(), queue="high")
    reaches(box, Linger, "running")

    assert "running" in run("horizon:status")
    assert [process["pid"] for process in json.loads(run("horizon:list --json"))] == [horizon.pid]
    pools = wait_until(
        lambda: {pool["name"]: pool for pool in json.loads(run("horizon:supervisors --json"))}
    )
    assert [share["slots"] for share in pools["main"]["queues"]] == [3, 3] and "api" in pools
    run(f"queue:cancel {job}")
    reaches(box, Linger, "cancelled")

    run("horizon:pause-supervisor main")
    assert "paused" in run("horizon:supervisor-status main", status=1)
    assert "running, with 2 queues paused" in run("horizon:status")
    run("horizon:continue-supervisor main")
    run("horizon:supervisor-status main")
    run("horizon:pause")
    run("horizon:status", status=1)
    assert "queue default is paused" in run(f"queue:why {box.dispatch(Say())}")
    run("horizon:continue")
    reaches(box, Say, "succeeded")
    run("horizon:terminate")
    assert horizon.wait(20) == 0


def test_listen_runs_the_newest_code_and_outlives_a_broken_edit(start, project, box):
    source = project.folder / "shop.py"
    original = source.read_text()
    listener = start("queue:listen --queue=default")
    assert box.result(box.dispatch(Say(text="old")), timeout=20) == "old"
    source.write_text("def (")
    listener.wait_for("starts again when a file changes")
    source.write_text(original.replace("return self.text", "return self.text.upper()"))
    assert box.result(box.dispatch(Say(text="new")), timeout=20) == "NEW"
    listener.terminate()
    assert listener.wait(20) == 0
    assert box.call(lambda box: box.queues.processes()) == []


def test_a_job_from_make_job_can_be_dispatched_and_run_at_once(project, run):
    (project.folder / "config.toml").write_text('jobs = ["shop"]  # ours\n[worker]\ngrace = 1\n')
    assert "jobs/sync_user_to_external_crm.py" in project.output(
        "make:job", "SyncUserToExternalCRM"
    )
    assert (
        project.folder / "config.toml"
    ).read_text() == 'jobs = ["shop", "jobs"]  # ours\n[worker]\ngrace = 1\n'
    job = int(project.output("dispatch", "SyncUserToExternalCRM"))
    assert succeeded(project.output("queue:work", "--once")) == [job]
    assert "exists already" in run("make:job SyncUserToExternalCRM", status=1)
    assert "cannot be a job's name" in run("make:job ../Escape", status=2)


@pytest.mark.parametrize("schemas", [()])
def test_laravels_words_that_do_not_apply_say_what_does(run):
    for line in (
        "queue:work redis",
        "queue:listen redis",
        "queue:clear redis",
        "queue:monitor redis:default",
    ):
        assert "Postbox keeps its queues in PostgreSQL" in run(line, status=2)
    assert "--queue=emails" in run("queue:work emails", status=2)
    assert "--config production.toml" in run("horizon --environment=production", status=2)
    assert "postbox migrate" in run("queue:table")
    assert all(words in run("horizon:install") for words in ("postbox migrate", "--config"))
    for line in ("queue:work --tries=-1", "queue:work --backoff=1,x", "queue:work --queue=a,,b"):
        assert line.split()[1].split("=")[0] in run(line, status=2)
