"""Real workers, started through manage.py."""

import psycopg
import pytest
from psycopg.rows import dict_row

PLACES = ("InThread", "OnLoop", "InChild")
SCRIPT = """
from django.core.management import call_command
from lab import jobs, tasks
from postbox import batch, chain
from postbox.contrib.django import dispatch, dispatch_many
call_command("migrate", run_syncdb=True)
{}
"""


@pytest.fixture
def work(run, postgres, database):
    """Gives a function that migrates, runs its code and then a worker, and returns the jobs."""

    def work(code, *options, until="--stop-when-empty"):
        run("manage.py", "shell", "--no-imports", "--command", SCRIPT.format(code))
        run("manage.py", "postbox", "queue:work", until, *options)
        with psycopg.connect(postgres.url(database["NAME"]), row_factory=dict_row) as connection:
            jobs = connection.execute("select * from postbox.job_details order by id").fetchall()
            notes = connection.execute("select text from public.lab_note").fetchall()
        return jobs, [note["text"] for note in notes]

    return work


def test_connections_are_kept_and_those_that_drop_cost_no_try(work, database):
    database["OPTIONS"]["options"] = "-c application_name=lab"
    jobs, _ = work(
        f"""
each = [getattr(jobs, place)() for place in {PLACES}]
dispatch(chain(*each, *each, jobs.EndConnections(), *each))
dispatch_many([type(job)(what="lose connection") for job in each], priority=1)
""",
        "--concurrency=1",
        "--settings=settings",
    )
    assert [job["state"] for job in jobs[:10]] == ["succeeded"] * 10
    backends = [job["result"]["backend"] for job in jobs[:10] if job["name"] in PLACES]
    assert backends[:3] == backends[3:6]
    assert not set(backends[:3]) & set(backends[6:])
    for job in jobs[10:]:
        assert job["state"] != "failed" and job["attempts"] == 0


def test_nothing_that_a_job_leaves_behind_reaches_the_next(work):
    jobs, notes = work(
        f"""
for place in {PLACES}:
    for what in ("leave atomic", "leave begin", "leave reading"):
        job = getattr(jobs, place)
        dispatch(batch(job(what=what), finally_=job()))
""",
        "--concurrency=1",
    )
    by_action = {}
    for job in jobs:
        by_action.setdefault(job["args"]["what"], []).append(job)
    for job in by_action["write"]:
        assert job["result"] | {"backend": 0} == {
            "backend": 0,
            "in_transaction": False,
            "language": "en-us",
            "zone": "UTC",
        }
    assert notes == ["written"] * 9
    assert [job["result"]["language"] for job in by_action["leave reading"]] == ["de"] * 3
    for job in by_action["leave atomic"] + by_action["leave begin"]:
        assert "left a transaction open" in job["error"]


def test_many_jobs_and_tasks_share_a_small_pool(work, database):
    database["CONN_MAX_AGE"] = 0
    database["OPTIONS"]["pool"] = {"min_size": 1, "max_size": 2, "timeout": 20}
    jobs, notes = work(
        """
dispatch_many([jobs.InThread(), jobs.OnLoop()] * 20)
tasks.note.using(queue_name="emails").enqueue("task")
"""
    )
    assert [(job["state"], job["attempts"]) for job in jobs] == [("succeeded", 1)] * 41
    assert len(notes) == 41


def test_a_pool_of_dropped_connections_interrupts_one_run(work, database):
    database["CONN_MAX_AGE"] = 0
    database["OPTIONS"] |= {"pool": {"min_size": 6}, "options": "-c application_name=lab"}
    code = 'dispatch(chain(jobs.InThread(what="fill pool"), jobs.EndConnections(), jobs.OnLoop()))'
    jobs, _ = work(code, until="--max-jobs=4")
    assert jobs[1]["result"] >= 6
    assert [(job["state"], job["attempts"]) for job in jobs] == [("succeeded", 1)] * 3


def test_another_database_than_postgresql_is_refused_in_one_line(run, database):
    database.clear()
    database.update(ENGINE="django.db.backends.sqlite3", NAME=":memory:")
    output = run("manage.py", "postbox", "queue:status", status=1)
    assert output == "Error: Postbox needs PostgreSQL, and the default database is SQLite.\n"
