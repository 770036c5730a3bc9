import json

from postbox import batch, chain
from tests.cli.queues.shop import Brittle, Say, Single


def fail(box, *jobs, **options):
    ids = box.dispatch_many(jobs, **options)
    box.drain(allow_errors=True)
    return ids


def failed(box):
    return [job.id for job in box.dispatched(state="failed")]


def test_failed_jobs_are_listed_and_shown_without_steering_the_terminal(run, box):
    assert json.loads(run("queue:failed --json")) == []
    (first,) = fail(box, Brittle())
    (second,) = fail(box, Brittle(), queue="mail")
    assert [job["id"] for job in json.loads(run("queue:failed --json"))] == [second, first]
    assert [job["id"] for job in json.loads(run("queue:failed --json --queue=default"))] == [first]
    for line in ("queue:failed", f"queue:show {first}", f"queue:why {first}"):
        assert "ValueError: broken [2J" in run(line)
    assert "in handle" in json.loads(run(f"queue:show {first} --json"))["failures"][0]["traceback"]


def test_retry_takes_ids_a_range_a_queue_or_all(run, box):
    ids = fail(box, *[Brittle()] * 6)
    (mail,) = fail(box, Brittle(), queue="mail")
    assert run(f"queue:retry {ids[0]} {ids[1]}") == "Queued 2 jobs again.\n"
    run(f"queue:retry --range={ids[1]}-{ids[3]}")
    assert failed(box) == [*ids[4:], mail]
    run("queue:retry --queue=mail")
    assert failed(box) == ids[4:]
    cancelled = box.dispatch(Say())
    run(f"queue:cancel {cancelled}")
    run("queue:retry all")
    assert [job.state for job in box.dispatched()] == ["ready"] * 7 + ["cancelled"]


def test_retry_says_what_it_could_not_do_and_does_the_rest(run, box):
    plain, single, done = fail(box, Brittle(), Single(), Say())
    holder = box.dispatch(Single())
    output = run(f"queue:retry {plain} {single} {done} 999", status=1)
    for words in (
        "Queued 1 job ",
        "There is no job 999",
        "its state is succeeded",
        f"job {holder} holds its unique",
    ):
        assert words in output
    for line in (
        "queue:retry",
        "queue:retry five",
        "queue:retry --range=5-1",
        f"queue:retry {2**63}",
    ):
        run(line, status=2)
    assert failed(box) == [single]


def test_retry_batch_revives_what_the_failure_cancelled(run, project, box):
    (flow,) = fail(box, chain(batch(Brittle(until="fixed"), then=Say(text="then")), Say()))
    assert "0 of 2 succeeded, 1 failed" in run(f"queue:why {flow}")
    (project.folder / "fixed").touch()
    run(f"queue:retry-batch {flow}")
    box.drain()
    assert [job.state for job in box.dispatched()] == ["succeeded"] * 3
    assert "no chain or batch 999" in run("queue:retry-batch 999", status=1)


def test_forget_deletes_only_failed_jobs_and_only_if_all_ids_are_right(run, box):
    first, second = fail(box, Brittle(), Brittle())
    ready = box.dispatch(Say())
    assert "has not failed" in run(f"queue:forget {first} {ready}", status=1)
    assert "no job 999" in run(f"queue:forget {first} 999", status=1)
    run(f"queue:forget {first}")
    assert [job.id for job in box.dispatched()] == [second, ready]
    run("horizon:forget --all --force")
    assert [job.id for job in box.dispatched()] == [ready]


def test_flush_and_prune_show_a_count_and_ask(run, box):
    fail(box, Brittle(), Brittle())
    box.travel(25 * 3_600)
    recent = fail(box, Brittle())
    assert "Delete 3 jobs that failed?" in run("queue:flush", answer="n\n", status=1)
    assert "--force" in run("queue:flush", status=1)
    assert run("queue:prune-failed --hours=26") == "Deleted 0 failed jobs.\n"
    assert "Delete 2 jobs" in run("queue:prune-failed", answer="y\n")
    assert failed(box) == recent
    assert run("queue:flush --force") == "Deleted 1 failed job.\n"
    box.assert_nothing_dispatched()
