"""The test client for Django projects, under pytest-django and Django's own runner."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections

from postbox.contrib.django import tables
from postbox.contrib.django.database import database_url, fetch
from postbox.contrib.django.project import APP, project_settings
from postbox.database import Queries
from postbox.database.urls import parse_url
from postbox.queues.blocking import ConnectOptions, connected_clients
from postbox.testing import records
from postbox.testing.harness import Conditions, Harness
from postbox.testing.preparing import options_from, prepared

__tracebackhide__ = True
sql = Queries(__file__)


class DjangoHarness(Harness):
    """Reads on Django's connection, so it also sees what the test's transaction has dispatched."""

    def drain(self, *queues: str, **options: Any) -> None:
        if connections[DEFAULT_DB_ALIAS].in_atomic_block:
            raise AssertionError(
                "drain() runs a worker, which cannot see into the test's transaction. "
                "Use django_db(transaction=True), or a TransactionTestCase."
            )
        super().drain(*queues, **options)

    def dispatched(self, job: Any = None, **conditions: Unpack[Conditions]) -> Any:
        """A task of django.tasks stands for its job's class."""
        return super().dispatched(_as_pattern(job), **conditions)

    def assert_dispatched(self, pattern: Any, **conditions: Any) -> None:
        super().assert_dispatched(_as_pattern(pattern), **conditions)

    def _read(self) -> records.Records:
        _refuse_clients_of_real_database()
        return records.from_rows(fetch(records.sql.jobs), fetch(records.sql.flows))


class OutsideHarness(Harness):
    """For a project without the app. It fails if Django's transaction hides a dispatch from it."""

    def _read(self) -> records.Records:
        for connection in connections.all(initialized_only=True):
            if connection.vendor == "postgresql" and connection.in_atomic_block:
                (row,) = fetch(sql.has_dispatched, alias=connection.alias)
                if row["exists"]:
                    raise AssertionError(
                        "Jobs that were dispatched in Django's open transaction cannot be seen "
                        f'from here. Add "{APP}" to INSTALLED_APPS.'
                    )
        return super()._read()


class PostboxMixin:
    """Gives each test of a TestCase or TransactionTestCase the client as `self.postbox`."""

    postbox: DjangoHarness

    def setUp(self) -> None:
        self.postbox = self.enterContext(open_harness())  # type: ignore[attr-defined]
        super().setUp()  # type: ignore[misc]


def is_installed() -> bool:
    return bool(apps.is_installed(APP))


@contextmanager
def open_harness(options: ConnectOptions | None = None) -> Iterator[DjangoHarness]:
    """A client on the test database, whose jobs it removes when it closes."""
    connection = connections[DEFAULT_DB_ALIAS]
    name = connection.settings_dict["NAME"]
    if not name.startswith(connection.settings_dict["TEST"]["NAME"] or "test_"):
        raise RuntimeError(
            f"{name} is not Django's test database. "
            "Mark the test with django_db, or make it a TestCase."
        )
    connection.cursor().close()  # raises if this test may not use the database
    if options is None:
        options = options_from(project_settings())
    with prepared(DjangoHarness, database_url(), options) as harness:
        try:
            yield harness
        finally:
            harness.call(tables.empty)


def _refuse_clients_of_real_database() -> None:
    """One that was made at import has kept the URL that the project has outside tests."""
    test_name = connections[DEFAULT_DB_ALIAS].settings_dict["NAME"]
    for client in connected_clients():
        name = parse_url(client.url).options.get("dbname", "")
        if re.fullmatch(rf"test_{re.escape(name)}(_(gw)?\d+)?", test_name):  # also in parallel
            raise AssertionError(
                f"A BlockingPostbox is using the database {name}, whose jobs a test cannot see. "
                f"Use dispatch() or connect() of {APP}."
            )


def _as_pattern(given: Any) -> Any:
    if not hasattr(given, "get_backend"):
        return given
    from postbox.contrib.django.tasks.jobs import job_class  # needs Django 6

    return job_class(given)
