"""The settings of the running command."""

import click

from postbox import config, logs
from postbox.cli.options import config_file
from postbox.config import Settings

SETTINGS = "postbox.settings"  # a key of click's `meta`


def load_settings() -> Settings:
    """Loads them once, and sets up the log by them."""
    context = click.get_current_context()
    if SETTINGS not in context.meta:
        context.meta[SETTINGS] = config.load_settings(config_file(context))
        logs.configure_logging(context.meta[SETTINGS])
    settings: Settings = context.meta[SETTINGS]
    return settings
