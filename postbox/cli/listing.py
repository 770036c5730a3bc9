"""Printing rows, as a table for people or as JSON."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import click
import msgspec
from rich.cells import cell_len

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_listing(rows: Iterable[Any], as_json: bool, columns: Sequence[str] | None = None) -> None:
    """Rows (structs, dicts or database records) as one JSON array, or as a table of `columns`."""
    records = msgspec.to_builtins(
        [dict(row.items()) if hasattr(row, "items") else row for row in rows]
    )
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(records)))
    elif not records:
        click.echo("None.", err=True)
    else:
        _print_table(list(columns or records[0]), records)


def _print_table(columns: list[str], records: list[dict[str, Any]]) -> None:
    lines = [
        [name.upper() for name in columns],
        *([_cell(record[name]) for name in columns] for record in records),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        click.secho(text.rstrip(), bold=True if number == 0 else None)


def _cell(value: object) -> str:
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
