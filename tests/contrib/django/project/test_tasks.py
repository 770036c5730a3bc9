"""The backend, against what Django's reference says of django.tasks."""

import os
from datetime import timedelta
from json import JSONDecodeError

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.tasks import default_task_backend, signals
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist, TaskResultMismatch
from django.utils import timezone
from lab import tasks
from lab.jobs import Mail
from lab.models import Note

from postbox import Fail, JobFailed
from postbox.contrib.django import Backend, dispatch

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_result_follows_its_task_from_ready_to_successful(postbox):
    result = tasks.note.enqueue("a", times=2)
    assert (result.status, result.attempts, result.started_at) == ("READY", 0, None)
    with pytest.raises(ValueError, match="not finished"):
        result.return_value  # noqa: B018
    postbox.assert_dispatched(tasks.note, where=lambda job: job.args == ["a"])
    assert postbox.dispatched()[0].name == "lab.tasks.note"

    postbox.drain()
    result.refresh()
    assert (result.status, result.return_value, result.attempts) == ("SUCCESSFUL", ["a", 2], 1)
    assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
    assert tasks.note.get_result(result.id) == result


def test_priorities_queues_and_run_after(postbox):
    later = tasks.note.using(run_after=timezone.now() + timedelta(hours=1), priority=100)
    deferred = later.enqueue("deferred")
    tasks.note.using(priority=-100).enqueue("low")
    tasks.note.enqueue("usual")
    tasks.note.using(priority=100).enqueue("high")
    counted = async_to_sync(tasks.count_notes.aenqueue)()
    postbox.assert_dispatched(tasks.count_notes, queue="emails", priority=5)

    postbox.drain("default")
    assert [note.text for note in Note.objects.order_by("id")] == ["high", "usual", "low"]
    postbox.drain("emails")
    assert async_to_sync(tasks.count_notes.aget_result)(counted.id).return_value == 3
    assert tasks.note.get_result(deferred.id).status == "READY"
    postbox.drain(wait=True)
    ran = tasks.note.get_result(deferred.id)
    assert (ran.status, ran.task) == ("SUCCESSFUL", later)


def test_what_cannot_be_queued_or_found_is_refused(postbox):
    with pytest.raises(TypeError, match="Unsupported type"):
        tasks.note.enqueue(timezone.now())
    with pytest.raises(InvalidTask):
        tasks.note.using(queue_name="unknown")
    with transaction.atomic():
        rolled_back = tasks.note.enqueue("a")
        rolled_back.refresh()
        transaction.set_rollback(True)
    postbox.assert_nothing_dispatched()

    for result_id in (rolled_back.id, "", "x", "9" * 30, str(dispatch(Mail()))):
        with pytest.raises(TaskResultDoesNotExist):
            default_task_backend.get_result(result_id)
    with pytest.raises(TaskResultMismatch):
        tasks.fail.get_result(tasks.note.enqueue("a").id)


def test_a_task_is_retried_and_its_context_says_so(postbox):
    result = tasks.succeed_second_time.enqueue()
    on_loop = tasks.own_id.enqueue()
    postbox.drain(allow_errors=True)
    result.refresh()
    assert (result.status, result.attempts, result.finished_at) == ("READY", 1, None)

    postbox.drain(wait=True)
    result.refresh()
    assert result.return_value == [result.id, "RUNNING", 2, 1]
    assert result.started_at < result.last_attempted_at
    assert [error.exception_class for error in result.errors] == [KeyError]
    assert tasks.own_id.get_result(on_loop.id).return_value == on_loop.id


def test_errors_have_their_class_and_traceback(postbox):
    cancelled = tasks.note.enqueue("a")
    postbox.call(lambda box: box.jobs.cancel(int(cancelled.id)))
    expected = [
        (tasks.fail.enqueue("library"), [JSONDecodeError] * 2),
        (tasks.fail.enqueue("group"), [ExceptionGroup] * 2),
        (tasks.fail.enqueue("for good"), [Fail]),
        (tasks.fail.enqueue("result"), [TypeError]),
        (tasks.hang.enqueue(), [TimeoutError]),
        (cancelled, [JobFailed]),
    ]
    postbox.drain(wait=True, allow_errors=True)
    for result, classes in expected:
        result.refresh()
        assert result.status == "FAILED"
        assert [error.exception_class for error in result.errors] == classes
    assert "OSError: the cause" in expected[0][0].errors[0].traceback


def test_signals_tell_of_each_start_and_of_one_end(postbox):
    heard = []

    def hear(signal, sender, task_result, **_):
        assert sender is Backend and task_result.enqueued_at
        heard.append((names[signal], task_result.status, task_result.attempts))

    names = {getattr(signals, f"task_{name}"): name for name in ("enqueued", "started", "finished")}
    for signal in names:
        signal.connect(hear)
    tasks.fail.enqueue("library")
    postbox.drain(wait=True, allow_errors=True)
    tasks.count_notes.enqueue()
    postbox.drain()
    for signal in names:
        signal.disconnect(hear)
    assert heard == [
        ("enqueued", "READY", 0),
        ("started", "RUNNING", 1),
        ("started", "RUNNING", 2),
        ("finished", "FAILED", 2),
        ("enqueued", "READY", 0),
        ("started", "RUNNING", 1),
        ("finished", "SUCCESSFUL", 1),
    ]


def test_a_task_can_run_in_a_child_process(postbox):
    result = tasks.process_id.enqueue()
    postbox.drain()
    result.refresh()
    assert result.return_value not in (None, os.getpid())
