"""For Django's own runner."""

from django.test import TestCase, TransactionTestCase

from lab.jobs import InThread, Mail, OnLoop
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
        dispatch(OnLoop())
        self.postbox.drain()
        self.assertEqual(Note.objects.count(), 2)

    test_jobs_run_again = test_jobs_run
