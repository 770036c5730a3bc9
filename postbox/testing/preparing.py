"""From a project's settings to a test client that is ready for use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from postbox.config import Settings
from postbox.config.composing import without_built_in
from postbox.outbound.deps import Deps
from postbox.queues.blocking import ConnectOptions
from postbox.service.inventory import take_inventory
from postbox.service.storage import migrate_database
from postbox.testing.harness import Harness

Client = TypeVar("Client", bound=Harness)


def options_from(settings: Settings) -> ConnectOptions:
    settings = without_built_in(settings)  # their jobs would call outside services
    options: ConnectOptions = {
        "jobs": take_inventory(settings).registry(),
        "schema": settings.database.schema,
    }
    if settings.installed:
        options["deps"] = Deps(settings)
    return options


@contextmanager
def prepared(cls: type[Client], url: str, options: ConnectOptions) -> Iterator[Client]:
    """A client whose database has its tables, and knows its jobs."""
    deps = options.get("deps")
    with cls(url, **options) as harness:
        harness.migrate()
        if isinstance(deps, Deps):
            harness.call(lambda _: migrate_database(url, deps.settings))
        harness.call(lambda box: box.record())
        yield harness
        if isinstance(deps, Deps):
            harness.call(lambda _: deps.aclose())
