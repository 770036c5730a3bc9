"""queue:listen and horizon:listen: workers that start afresh when the code changes."""

import sys

import click

from postbox.cli.queue_work import OUT_OF_MEMORY, quiet_option, worker_options
from postbox.cli.settings import load_settings
from postbox.cli.support import run, stop_on_signals
from postbox.service.reloading import rerun_on_change
from postbox.service.storage import locate_database


@click.command("queue:listen")
@worker_options
def listen(**_: object) -> None:
    """queue:work, started afresh whenever a Python or TOML file in the working folder changes.

    For development.
    """
    _reload("queue:work")


@click.command("horizon:listen")
@quiet_option
def listen_with_supervisors(**_: object) -> None:
    """horizon, started afresh whenever a Python or TOML file in the working folder changes.

    For development.
    """
    _reload("horizon")


def _reload(command: str) -> None:
    own_name = click.get_current_context().info_name
    arguments = [command if word == own_name else word for word in sys.orig_argv[1:]]

    async def watch() -> None:
        await rerun_on_change([sys.executable, *arguments], stop_on_signals(), (0, OUT_OF_MEMORY))

    with locate_database(load_settings()):  # keeps a private server up between workers
        run(watch())
