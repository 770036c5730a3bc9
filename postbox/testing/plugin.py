"""The pytest fixtures. Every pytest run imports this module, so each fixture imports its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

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
    from postbox.config.composing import without_built_in
    from postbox.outbound.deps import Deps
    from postbox.service.inventory import take_inventory

    with chdir(pytestconfig.rootpath):
        settings = without_built_in(load_settings())  # their jobs would call outside services
        options: ConnectOptions = {"jobs": take_inventory(settings).registry()}
    if settings.installed:
        options["deps"] = Deps(settings)
    return options


@pytest.fixture
def postbox(postbox_url: str, postbox_options: ConnectOptions) -> Iterator[Harness]:
    """A blocking client on a throwaway database, which drains, moves time and checks dispatches."""
    from postbox.outbound.deps import Deps
    from postbox.service.storage import migrate_database
    from postbox.testing.harness import Harness

    deps = postbox_options.get("deps")
    with Harness(postbox_url, **postbox_options) as harness:
        harness.migrate()
        if isinstance(deps, Deps):
            harness.call(lambda _: migrate_database(postbox_url, deps.settings))
        harness.call(lambda box: box.record())
        yield harness
        if isinstance(deps, Deps):
            harness.call(lambda _: deps.aclose())
