"""The pytest fixtures. Every pytest run imports this module, so each fixture imports its own."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from postbox.queues.blocking import ConnectOptions
    from postbox.testing.databases import Databases
    from postbox.testing.harness import Harness


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("postbox").addoption(
        "--postbox-server",
        metavar="URL",
        help="make the throwaway databases on this PostgreSQL server, not on a private one",
    )


@pytest.fixture(scope="session")
def _postbox_databases(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Databases]:
    from contextlib import closing, nullcontext

    from postbox.database.private import PrivateServer
    from postbox.testing.databases import Databases

    given = pytestconfig.getoption("--postbox-server")
    server = (
        nullcontext(given)
        if given
        else PrivateServer(tmp_path_factory.mktemp("postbox"), durable=False).running()
    )
    with server as url, closing(Databases(url)) as databases:
        yield databases


@pytest.fixture
def postbox_url(_postbox_databases: Databases) -> Iterator[str]:
    """The URL of a new database with the queue's tables, which is dropped after the test."""
    with _postbox_databases.fresh() as url:
        yield url


@pytest.fixture
def postbox_options(pytestconfig: pytest.Config) -> ConnectOptions:
    """The arguments for `Postbox.connect`.

    Unless overridden: your jobs, limits and schedules from config.toml.
    """
    from contextlib import chdir

    from postbox.config import load_settings
    from postbox.testing.preparing import options_from

    django = _django_support()
    with chdir(pytestconfig.rootpath):
        is_djangos = django and django.is_installed()
        return options_from(django.project_settings() if is_djangos else load_settings())


@pytest.fixture
def postbox(request: pytest.FixtureRequest, postbox_options: ConnectOptions) -> Iterator[Harness]:
    """A blocking client on a throwaway database, which drains, moves time and checks dispatches.

    In a Django project that has Postbox among its apps, it is on Django's test database.
    """
    from postbox.testing.harness import Harness
    from postbox.testing.preparing import prepared

    django = _django_support()
    if django and django.is_installed():
        if {"db", "transactional_db", "live_server"}.intersection(request.fixturenames):
            request.getfixturevalue("db")  # it may stand later among the test's arguments
        opening = django.open_harness(postbox_options)
    else:
        cls = django.OutsideHarness if django else Harness
        opening = prepared(cls, request.getfixturevalue("postbox_url"), postbox_options)
    with opening as harness:
        yield harness


def _django_support() -> Any:
    """Our module for Django's tests, if this process has set Django up."""
    registry = sys.modules.get("django.apps")
    if registry is None or not registry.apps.ready:
        return None
    return import_module("postbox.contrib.django.testing")  # by name, as it stands above us
