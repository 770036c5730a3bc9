"""Writes config.toml and the reference pages from the code.

Run it with `make reference`; a test fails until you do.
"""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import click

from postbox.cli.main import build_commands
from postbox.config import Settings, build_settings
from postbox.config.keys import Key, keys_of
from postbox.handlers.queues import QUEUES
from postbox.http.tables import find_routes
from scripts.python_reference import python_page

ROOT = Path(__file__).parent.parent
DEFAULTS = build_settings({})
KEYS = keys_of(type(DEFAULTS)).values()
MARK = "<!-- `make reference` writes the rest of this page from the code. -->"
EXAMPLES = {
    "queues": ("emails", {"concurrency": 20, "tries": 5, "timeout": 30}),
    "supervisors": ("main", {"queues": ["high", "default"], "concurrency": 50, "maximum": 40}),
    "limits": ("ai-detection", {"rate": 15, "per": 60}),
    "schedules": ("RunPipeline", {"cron": "45 1 * * *"}),
}


def generated_files() -> dict[Path, str]:
    pages = {
        "settings": _settings_page(),
        "commands": _commands_page(),
        "api": _api_page(),
        "python": python_page(),
    }
    files = {ROOT / "config.toml": "\n".join(_config_lines()) + "\n"}
    files[ROOT / "postbox/handlers/keys.txt"] = "\n".join(_built_in_keys()) + "\n"
    for name, blocks in pages.items():
        path = ROOT / "docs" / f"{name}.md"
        files[path] = "\n\n".join([path.read_text().partition(MARK)[0] + MARK, *blocks]) + "\n"
    return files


def _config_lines() -> Iterator[str]:
    yield (
        "# Postbox's settings, each shown with its default. To change one, remove the # before it."
    )
    yield (
        "# The environment wins over this file, as in POSTBOX_HTTP__PORT=9000. "
        "See docs/settings.md."
    )
    for key in KEYS:
        yield ""
        if key.table:
            yield f"[{key.name}]"
            for member in keys_of(key.table).values():
                yield from _commented(member)
        elif key.named_tables:
            name, values = EXAMPLES[key.name]
            yield f"# {key.named_tables.__doc__} For example:"
            yield f"# [{key.name}.{name}]"
            yield from (f"# {name} = {_toml(value)}" for name, value in values.items())
        else:
            yield from _commented(key)


def _built_in_keys() -> Iterator[str]:
    yield (
        "# This app's settings, which are passed over while it is off. "
        "`make reference` writes them."
    )
    own = keys_of(Settings)
    for key in KEYS:
        if key.name not in own:
            yield key.name
        elif key.table:
            added = [
                name for name in keys_of(key.table) if name not in keys_of(own[key.name].table)
            ]
            yield from (f"{key.name}.{name}" for name in added)


def _commented(key: Key) -> Iterator[str]:
    setting = f"# {key.name} = {_toml(key.default)}"
    if len(line := f"{setting:34}  # {key.description}") <= 120:
        yield line
    else:
        yield from textwrap.wrap(
            key.description, 120, initial_indent="## ", subsequent_indent="## "
        )
        yield setting


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items())
            + "}"
        )
    return json.dumps(value)


def _settings_page() -> Iterator[str]:
    def table(keys: Iterable[Key]) -> str:
        rows = [
            (
                f"`{key.name}`",
                "" if key.default is None else f"`{_toml(key.default)}`",
                key.description,
            )
            for key in keys
        ]
        return _table(("Key", "Default", "Meaning"), rows)

    yield "## Top level"
    yield table(key for key in KEYS if not (key.table or key.named_tables))
    for key in KEYS:
        if section := key.table or key.named_tables:
            yield f"## `[{key.name}{'.NAME' if key.named_tables else ''}]`"
            described = keys_of(Settings).get(key.name, key)  # not the subclass that adds keys
            yield " ".join((described.table or described.named_tables).__doc__.split())
            yield table(keys_of(section).values())
        if key.name == "queues":
            yield (
                "The built-in queues below have defaults of their own. "
                "Every other has 3 tries and 60 seconds."
            )
            rows = [(f"`{name}`", str(its.tries), str(its.timeout)) for name, its in QUEUES.items()]
            yield _table(("Queue", "Tries", "Timeout"), rows)


def load_commands() -> dict[str, click.Command]:
    """Every command that the settings of the working folder bring, by name."""
    group = build_commands()
    context = click.Context(group)
    return {name: group.get_command(context, name) for name in group.list_commands(context)}


def _commands_page() -> Iterator[str]:
    for name, command in load_commands().items():
        if command.hidden:
            continue
        context = click.Context(command, info_name=name)
        yield f"## `{' '.join([name, *command.collect_usage_pieces(context)[1:]])}`"
        yield " ".join((command.help or "").replace("\b", "").split())
        records = [
            option.get_help_record(context)
            for option in command.params
            if isinstance(option, click.Option)
        ]
        rows = [(f"`{record[0]}`", record[1]) for record in records if record]
        if rows := [row for row in rows if row[0] not in ("`--config FILE`", "`--debug`")]:
            yield _table(("Option", "Meaning"), rows)


def _api_page() -> Iterator[str]:
    table = [
        route
        for routes in find_routes(DEFAULTS.installed)
        for route in routes.table
        if not route.page
    ]
    table.sort(
        key=lambda route: (
            not route.path.startswith("/api/"),
            route.plain_path.split("/"),
            route.method,
        )
    )
    for under_api, routes in groupby(table, key=lambda route: route.path.startswith("/api/")):
        yield "## Routes under `/api`" if under_api else "## Other routes"
        rows = [
            (
                f"`{route.method} {route.plain_path}`",
                ", ".join(route.scopes[:-1] or route.scopes) or "open",
                route.summary,
            )
            for route in routes
        ]
        yield _table(("Route", "Scope", "What it does"), rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text)
