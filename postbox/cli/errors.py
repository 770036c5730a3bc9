"""Says in one line why a command failed."""

import asyncpg
import click

from postbox.cli.settings import SETTINGS
from postbox.config import ConfigError
from postbox.config.masking import masker_for
from postbox.database import UNREACHABLE, DatabaseSetupError
from postbox.masking import Masker


def explain(error: BaseException, context: click.Context) -> click.ClickException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, click.ClickException):
        return error
    settings = context.meta.get(SETTINGS)
    mask = masker_for(settings) if settings else Masker()
    return click.ClickException(mask(_describe(error)))


def _describe(error: BaseException) -> str:
    if isinstance(error, ConfigError | DatabaseSetupError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, asyncpg.InsufficientPrivilegeError):
        needs = "The role needs CREATE on the database, and must own Postbox's schemas."
        return f"The database refused: {error}. {needs}"
    if isinstance(error, UNREACHABLE):
        return f"The database went away: {str(error) or type(error).__name__}"
    if type(error).__module__.startswith("postbox."):  # ours are written for people
        return str(error)
    return f"{type(error).__name__}: {error} (--debug shows the traceback)"
