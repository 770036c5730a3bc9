"""What the line in INSTALLED_APPS turns on."""

from typing import Any

from django.apps import AppConfig
from django.core.management import CommandError
from django.db import DEFAULT_DB_ALIAS
from django.db.models.signals import post_migrate, pre_migrate

from postbox.config.errors import ConfigError
from postbox.contrib.django import tables
from postbox.contrib.django.database import is_under_test
from postbox.contrib.django.framework import Django
from postbox.contrib.django.project import APP, connect
from postbox.database import DatabaseSetupError
from postbox.queues import frameworks

_framework = Django()


class PostboxConfig(AppConfig):
    name = APP
    label = "postbox"

    def ready(self) -> None:
        if _framework not in frameworks.installed:  # tests may call this again
            frameworks.installed.append(_framework)
        pre_migrate.connect(_migrate, sender=self)
        post_migrate.connect(_empty_after_flush, sender=self)


def _migrate(using: str, verbosity: int, stdout: Any = None, **_: Any) -> None:
    """Ahead of Django's own migrations, so that those can dispatch."""
    if using != DEFAULT_DB_ALIAS:
        return
    try:
        applied = tables.migrate()
    except (ConfigError, DatabaseSetupError) as error:
        raise CommandError(f"Postbox: {error}") from error
    if applied and verbosity and stdout:
        stdout.write(f"Postbox applied {', '.join(applied)}.\n")


def _empty_after_flush(using: str, **details: Any) -> None:
    """A TransactionTestCase ends with `flush`, which sends this signal without a plan."""
    if using == DEFAULT_DB_ALIAS and "plan" not in details and is_under_test():
        with connect() as client:
            client.call(tables.empty)
