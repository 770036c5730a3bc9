"""What commands share. Anything slow to import is imported when a command runs, to keep `--help` quick."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    import anyio

    from postbox.config import Settings

T = TypeVar("T")
CONFIG_FILE, DEBUG, SETTINGS = "postbox.config", "postbox.debug", "postbox.settings"  # keys of click's `meta`
CREATOR_MODULES = ("discovery", "enrichment", "imports", "pipeline", "profiles", "watchers")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def load_settings() -> Settings:
    """The settings of this run, which also set up the log."""
    from pathlib import Path

    from postbox import config
    from postbox.logs import configure_logging

    meta = click.get_current_context().meta
    if SETTINGS not in meta:
        meta[SETTINGS] = config.load_settings(Path(meta[CONFIG_FILE]) if CONFIG_FILE in meta else None)
        configure_logging(meta[SETTINGS])
    settings: Settings = meta[SETTINGS]
    return settings


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    import asyncio

    import uvloop

    try:
        return uvloop.run(coroutine)
    except asyncio.CancelledError:
        raise click.Abort from None


def stop_on_signals() -> anyio.Event:
    """An event that SIGTERM or Ctrl-C sets. A second Ctrl-C does not wait for running jobs."""
    import asyncio
    import logging
    import signal

    import anyio

    stop, loop, task = anyio.Event(), asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def on_signal() -> None:
        if not stop.is_set():
            logging.getLogger("postbox").info("Stopping, once the running jobs have finished")
            stop.set()
            # A terminal's Ctrl-C may come twice at once: directly, and passed on by a parent process.
            loop.call_later(0.5, lambda: loop.add_signal_handler(signal.SIGINT, task.cancel))

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:  # nohup stays in force
            loop.add_signal_handler(number, on_signal)
    return stop


def with_service(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Makes `async def command(service, **options)` a click callback. Put it innermost."""

    @functools.wraps(command)
    def callback(**options: Any) -> None:
        from postbox.service import open_service

        if command.__module__.rpartition(".")[2] in CREATOR_MODULES and not load_settings().creators.enabled:
            raise click.ClickException("This command is for creators, and creators.enabled is false.")

        async def call() -> None:
            async with open_service(load_settings()) as service:
                await command(service, **options)

        run(call())

    return callback


def print_listing(rows: Iterable[Any], as_json: bool, columns: Sequence[str] | None = None) -> None:
    """Rows (structs, dicts or database records) as one JSON array, or as a table of `columns`."""
    import msgspec

    records = msgspec.to_builtins([dict(row.items()) if hasattr(row, "items") else row for row in rows])
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(records)))
    elif not records:
        click.echo("None.", err=True)
    else:
        _print_table(list(columns or records[0]), records)


def _print_table(columns: list[str], records: list[dict[str, Any]]) -> None:
    from rich.cells import cell_len

    lines = [[name.upper() for name in columns], *([_cell(record[name]) for name in columns] for record in records)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        click.secho(text.rstrip(), bold=True if number == 0 else None)


def _cell(value: object) -> str:
    import re

    match value:
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.10g}"
        case list() | tuple():
            return ", ".join(map(_cell, value))
    text = re.sub(r"^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?Z$", r"\1 \2Z", str(value))
    # Outside text must neither break the table nor steer the terminal.
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)
