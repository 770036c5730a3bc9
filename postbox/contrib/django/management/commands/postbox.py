"""`manage.py postbox COMMAND`: any of Postbox's commands, on the project's database and jobs."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError

from postbox.cli.main import run_command
from postbox.config import ConfigError
from postbox.contrib.django.project import variables


class Command(BaseCommand):
    help = "Runs a command of Postbox's, such as queue:work."
    requires_system_checks = ()

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("args", nargs=argparse.REMAINDER)

    def run_from_argv(self, argv: list[str]) -> None:
        """Postbox reads all options but the two that manage.py has already acted on."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--settings")
        parser.add_argument("--pythonpath")
        _, arguments = parser.parse_known_args(argv[2:])
        sys.exit(self._run(arguments))

    def handle(self, *arguments: str, **_: Any) -> None:
        """For `call_command`."""
        if status := self._run(list(arguments)):
            raise CommandError(f"postbox ended with status {status}", returncode=status)

    def _run(self, arguments: list[str]) -> int:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--config", type=Path)
        try:
            added = variables(parser.parse_known_args(arguments)[0].config)
        except (ConfigError, ImproperlyConfigured) as error:
            self.stderr.write(f"Error: {error}")
            return 1
        before = {name: os.environ[name] for name in added if name in os.environ}
        os.environ.update(added)
        try:
            return run_command(arguments, "manage.py postbox")
        finally:
            for name in added:
                del os.environ[name]
            os.environ.update(before)
