"""A project that has not installed the app, and points the fixture at its test database."""

import pytest
from django.db import connection

from postbox import Job
from postbox.contrib.django import database_url


class Mail(Job):
    def handle(self, ctx): ...


@pytest.fixture
def postbox_url(db):
    return database_url()


def test_an_assertion_that_cannot_see_fails(postbox):
    postbox.assert_not_dispatched(Mail)
    postbox.dispatch(Mail(), connection=connection)
    with pytest.raises(AssertionError, match="INSTALLED_APPS"):
        postbox.assert_not_dispatched(Mail)
