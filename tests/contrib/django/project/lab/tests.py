"""For Django's own runner."""

from django.test import TestCase, TransactionTestCase

from lab import tasks
from lab.jobs import ChargeOnLoop, InThread, Mail
from lab.models import Note
from postbox.contrib.django import dispatch
from postbox.contrib.django.testing import PostboxMixin


class InTransaction(PostboxMixin, TestCase):
    def test_assertions_see_the_dispatch(self):
        dispatch(Mail())
        with self.assertRaisesMessage(AssertionError, "found 1"):
            self.postbox.assert_not_dispatched(Mail)


class Committing(PostboxMixin, TransactionTestCase):
    serialized_rollback = True  # with it, Django sends no signal after its flush

    def test_jobs_run(self):
        self.postbox.assert_nothing_dispatched()
        dispatch(InThread())
        dispatch(ChargeOnLoop())
        result = tasks.note.enqueue("a")
        self.postbox.drain()
        self.assertEqual(Note.objects.count(), 3)
        self.assertEqual(tasks.note.get_result(result.id).return_value, ["a", 1])

    test_jobs_run_again = test_jobs_run
