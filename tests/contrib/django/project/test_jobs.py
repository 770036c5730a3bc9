"""Dispatching, completing and the test client, under pytest-django."""

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from django.template import Context, Engine
from lab import jobs
from lab.jobs import Mail
from lab.models import Note

from postbox import BlockingPostbox, chain
from postbox.contrib.django import adispatch, connect, dispatch, dispatch_many

committing = pytest.mark.django_db(transaction=True)


def notes():
    return sorted(Note.objects.values_list("text", flat=True))


@pytest.mark.parametrize("turn", [1, 2])
def test_assertions_see_into_the_tests_transaction(postbox, db, turn):
    postbox.assert_nothing_dispatched()
    dispatch(Mail(body="a"), delay=60)
    dispatch(chain(Mail(body="b"), Mail(body="c")))
    with connect() as own:
        own.dispatch(Mail(body="committed"))

    postbox.assert_dispatched(Mail(body="a"), delay=60)
    postbox.assert_dispatched(chain(Mail(body="b"), Mail))
    postbox.assert_dispatched(Mail, times=4)
    with pytest.raises(AssertionError, match="found 4"):
        postbox.assert_not_dispatched(Mail)
    with pytest.raises(AssertionError, match="transaction=True"):
        postbox.drain()


def test_an_assertion_fails_beside_a_client_of_the_real_database(postbox, db):
    with BlockingPostbox(postbox.url.replace("/test_", "/", 1)) as real:
        real.migrate()
        real.dispatch(Mail())
        with pytest.raises(AssertionError, match="cannot see"):
            postbox.assert_not_dispatched(Mail)


def test_a_test_without_the_database_gets_no_client(request):
    with pytest.raises(RuntimeError, match="django_db"):
        request.getfixturevalue("postbox")


@pytest.mark.django_db
def test_a_rendered_template_is_an_argument(postbox):
    template = Engine().from_string("<p>{{ name }}</p>")
    dispatch(Mail(body=template.render(Context({"name": "A & B"}))))
    postbox.assert_dispatched(Mail(body="<p>A &amp; B</p>"))


@committing
@pytest.mark.parametrize("turn", [1, 2])
def test_no_job_outlasts_a_test_that_has_no_client(turn):
    with connect() as box:
        assert box.call(lambda box: box.db.fetchval("select count(*) from postbox.jobs")) == 0
    dispatch(Mail())


@committing
def test_a_dispatch_commits_or_rolls_back_with_atomic(postbox):
    with transaction.atomic():
        dispatch(Mail(body="lost"))
        transaction.set_rollback(True)
    with transaction.atomic():
        dispatch_many([Mail(body="a")])
    async_to_sync(adispatch)(Mail(body="b"))
    dispatch(jobs.DispatchAndRollBack())
    postbox.drain()
    assert notes() == ["mail a", "mail b", "mail kept"]


@committing
@pytest.mark.parametrize(
    ("job", "attempts"),
    [
        (jobs.Charge(trouble="before"), 2),
        (jobs.Charge(trouble="after"), 1),
        (jobs.ChargeInChild(trouble="after"), 1),
    ],
)
def test_writes_commit_once_with_the_jobs_success(postbox, job, attempts):
    dispatch(job)
    postbox.drain(wait=True)
    (stored,) = postbox.dispatched(job)
    assert (stored.state, stored.attempts, stored.result) == ("succeeded", attempts, "paid")
    assert notes() == ["charged", "mail receipt"]


@committing
def test_an_async_job_completes_in_its_thread(postbox):
    dispatch(jobs.ChargeOnLoop())
    postbox.drain(wait=True)
    assert notes() == ["charged"]


@committing
def test_a_job_that_has_lost_its_claim_commits_nothing(postbox):
    dispatch(jobs.Charge(trouble="taken"))
    postbox.call(lambda box: box.work(max_jobs=1))
    assert notes() == []
    postbox.assert_not_dispatched(Mail)
