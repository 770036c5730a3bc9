"""The group of all commands. It imports a command's module only to run that command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple

import click

from postbox.app import App
from postbox.cli.index import COMMANDS, SYNONYMS
from postbox.cli.options import common_options, config_file, is_debugging, read_common_options
from postbox.config.apps import find_apps, turned_off
from postbox.config.errors import ConfigError, Owners
from postbox.config.modules import import_named
from postbox.config.sources import read_values
from postbox.spelling import did_you_mean, nearest

CATALOGUE = "postbox.commands"  # a key of click's `meta`


class Entry(NamedTuple):
    module: str
    summary: str


class Catalogue(NamedTuple):
    """The commands that the settings bring."""

    apps: Sequence[App]
    entries: dict[str, Entry]
    apps_off: Sequence[str] = ()
    error: ConfigError | None = None  # why the apps that the settings name are missing


class LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        read_common_options(ctx, args)
        with _errors_in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _errors_in_one_line(ctx):
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_catalogue(ctx).entries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = _catalogue(ctx).entries.get(cmd_name)
        return _import_command(cmd_name, entry.module) if entry else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        catalogue = _catalogue(ctx)
        shown = {name: entry.summary for name, entry in catalogue.entries.items() if entry.summary}
        width = max(map(len, shown))
        # Not write_dl, whose wrapping would add a tenth to the time of --help.
        with formatter.section("Commands"):
            for name in sorted(shown):
                formatter.write(f"  {name:{width}}  {shown[name]}\n")
        if catalogue.error:
            click.echo(f"Warning: {catalogue.error}", err=True)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        catalogue = _catalogue(ctx)
        name = args[0]
        if name not in catalogue.entries and not name.startswith("-") and not ctx.resilient_parsing:
            advice = _advice(args, catalogue)
            raise catalogue.error or click.UsageError(f"No such command: {name}.{advice}", ctx)
        return super().resolve_command(ctx, args)


def apps_in_use(context: click.Context) -> Sequence[App]:
    return _catalogue(context).apps


def _catalogue(context: click.Context) -> Catalogue:
    if CATALOGUE not in context.meta:
        context.meta[CATALOGUE] = _read_catalogue(context)
    catalogue: Catalogue = context.meta[CATALOGUE]
    return catalogue


def _read_catalogue(context: click.Context) -> Catalogue:
    try:
        values = read_values(config_file(context), os.environ)
        apps = find_apps(values)
    except ConfigError as error:  # --help still works, and so do commands that need no settings
        apps = find_apps({})
        return Catalogue(apps, _entries(apps), error=error)
    return Catalogue(apps, _entries(apps), turned_off(values))


def _entries(apps: Sequence[App]) -> dict[str, Entry]:
    owners = Owners("command")
    entries = {}
    for owner, modules in [("Postbox", COMMANDS), *((str(app), app.commands) for app in apps)]:
        for module, summaries in modules.items():
            for name, summary in summaries.items():
                owners.add(name, owner)
                entries[name] = Entry(module, summary)
    return entries


def _import_command(name: str, module: str) -> click.Command:
    for value in vars(import_named(module, "command")).values():
        if isinstance(value, click.Command) and value.name == name:
            command = copy(value)
            taken = {spelling for option in command.params for spelling in option.opts}
            added = [option for option in common_options() if option.opts[0] not in taken]
            command.params = [*command.params, *added]
            return command
    raise ConfigError(f"The module {module} has no click command named {name}.")


def _advice(args: list[str], catalogue: Catalogue) -> str:
    name = args[0]
    if name in SYNONYMS:
        return did_you_mean(SYNONYMS[name])
    spaced = [other for other in catalogue.entries if other == ":".join(args[:2])]
    family = sorted(other for other in catalogue.entries if other.startswith(f"{name}:"))
    advice = did_you_mean(" or ".join(spaced or family) or nearest(name, catalogue.entries))
    for app in catalogue.apps_off:
        advice += f" While {app}.enabled is false, that app's commands are off."
    return advice


@contextmanager
def _errors_in_one_line(context: click.Context) -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        if is_debugging(context):
            raise
        from postbox.cli.errors import explain  # slow to import

        raise explain(error, context) from error
