import json

import click

from postbox import chain
from tests.cli.queues.shop import Brittle, CallApi, Report, Say


def listed(run, command, name):
    return next(row for row in json.loads(run(f"{command} --json")) if row["name"] == name)


def test_clear_empties_one_queue_after_asking(run, box):
    box.dispatch(Brittle())
    box.drain(allow_errors=True)
    box.dispatch_many([Say(), chain(Say(), Say())])
    box.dispatch(Say(), delay=60)
    box.dispatch(Say(), queue="emails")
    assert "Delete 4 jobs from default?" in run("queue:clear", answer="no\n", status=1)
    assert "Deleted 4 jobs" in run("queue:clear", answer="yes\n")
    assert [(job.queue, job.state) for job in box.dispatched()] == [
        ("default", "failed"),
        ("emails", "ready"),
    ]
    assert "Did you mean 'emails'?" in run("queue:clear --queue=emials --force")
    run("queue:clear --queue=emails --force")
    box.assert_not_dispatched(Say)


def test_jobs_that_come_while_the_question_stands_are_kept(run, box, monkeypatch):
    box.dispatch(Say(text="old"))
    monkeypatch.setattr(click, "confirm", lambda question: box.dispatch(Say(text="new")))
    run("queue:clear")
    assert [job.args for job in box.dispatched()] == [{"text": "new"}]


def test_cancel_takes_jobs_flows_and_filters(run, box):
    job, flow, kept = box.dispatch_many([Say(), chain(Say(), Say()), Say()])
    box.dispatch(Say(), tags=["user:7"])
    assert "no job 999" in run(f"queue:cancel {kept} 999", status=1)
    assert "with 2 unfinished members?" in run(f"queue:cancel {job} {flow}", answer="y\n")
    assert "Cancel 1 job?" in run("queue:cancel --tag=user:7", answer="y\n")
    assert "already ended" in run(f"queue:cancel {job}", status=1)
    run("queue:cancel", status=2)
    assert [job.id for job in box.dispatched() if job.state != "cancelled"] == [kept]


def test_why_names_each_reason(run, box):
    assert "due at" in run(f"queue:why {box.dispatch(Say(), delay=60)}")
    assert "no running process knows the job Say" in run(f"queue:why {box.dispatch(Say())}")
    box.dispatch(chain(Say(), Say(text="second")))
    assert "ahead of it in flow" in run(f"queue:why {box.dispatched(Say(text='second'))[0].id}")
    assert "There is no job 999" in run("queue:why 999", status=1)


def test_pause_resume_and_resize_show_in_the_status_and_the_audit_trail(run, box):
    box.dispatch_many([Say()] * 2)
    run("queue:pause database:default,api")
    run("queue:resize default 3")
    box.drain()
    queue = listed(run, "queue:status", "default")
    assert (queue["ready"], queue["paused"], queue["resized_to"]) == (2, True, 3)
    assert "paused" in run("queue:status")
    run("queue:resume --all")
    run("queue:resize default --reset")
    box.drain()
    queue = listed(run, "queue:status", "default")
    assert (queue["ready"], queue["paused"], queue["resized_to"]) == (0, False, None)
    assert "Did you mean 'default'?" in run("queue:pause defualt")
    for line in ("queue:pause", "queue:resize default", "queue:resize default 0"):
        run(line, status=2)
    actions = box.call(
        lambda box: box.db.fetchval("select array_agg(action order by id) from access.audit")
    )
    assert actions == ["queue:pause", "queue:resize", "queue:resume", "queue:resize", "queue:pause"]


def test_monitor_exits_with_1_when_a_queue_has_reached_the_size(run, box):
    box.dispatch(Say())
    box.dispatch(Say(), delay=60)
    assert "ALERT" not in run("queue:monitor database:default,api --max=3")
    rows = json.loads(run("queue:monitor default,api --max=2 --json", status=1))
    assert [(row["queue"], row["size"], row["status"]) for row in rows] == [
        ("default", 2, "ALERT"),
        ("api", 0, "OK"),
    ]


def test_a_limit_can_be_held_lifted_set_and_reset(run, box):
    assert "No worker has recorded limit api" in run("limit:hold api", status=1)
    box.drain()
    run("limit:hold api --reason='provider is down'")
    job, _ = box.dispatch_many([CallApi(text="hunter22"), CallApi()])
    box.travel(2 * 86_400)
    box.drain()
    assert "provider is down" in run(f"queue:why {job}") and "provider is down" in run("limit:list")
    assert "hunter22" not in run(f"queue:show {job}")

    run("limit:lift api")
    assert run("limit:set api --daily=1") == "Limit api: 1,000 in 1 s, 1 a day (UTC).\n"
    box.drain()
    box.assert_dispatched(CallApi, state="succeeded", times=1)
    assert listed(run, "limit:list", "api")["overridden"]
    assert "100 a day" in run("limit:reset api")
    box.drain()
    assert listed(run, "limit:list", "api")["used_today"] == 2

    assert run("limit:set api --without=daily --without=rate") == "Limit api: no bound.\n"
    assert "Did you mean 'api'?" in run("limit:lift apis", status=1)
    assert "Unknown time zone" in run("limit:set api --timezone=Mars", status=1)
    assert "rate must be" in run("limit:set api --rate=0", status=1)


def test_schedules_are_listed_before_any_worker_ran_and_can_be_paused_and_triggered(run, box):
    assert listed(run, "schedule:list", "Report")["next_at"].endswith("T03:00:00Z")
    box.drain()
    run("schedule:pause Report")
    box.travel(3 * 86_400)
    box.drain(schedules=True)
    box.assert_nothing_dispatched()
    run("schedule:resume Report")
    box.drain(schedules=True)
    job = int(run("schedule:trigger Report"))
    box.assert_dispatched(Report, times=2)
    assert listed(run, "schedule:list", "Report")["last_job"] == job
    assert "Did you mean 'Report'?" in run("schedule:trigger Reprot", status=1)
