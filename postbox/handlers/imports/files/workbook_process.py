"""Prints the workbook on standard input as lines of JSON.

There is a line for each row with text, and null after each sheet.

This is a program of its own because calamine loads a sheet as a full rectangle, and aborts its
process when it cannot have the memory. A tiny file with one far-off cell asks for gigabytes.
"""

import io
import resource
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from python_calamine import CalamineSheet, CalamineWorkbook, HyperlinksNotSupported

MAX_MEMORY = 2 * 2**30
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_SHEET_CELLS = 20_000_000
TOO_LARGE = 3  # the exit status

Hyperlink = tuple[int, str]  # a cell's index in its row, and the URL


def main() -> None:
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    printed = 0
    for row in _rows(sys.stdin.buffer.read()):
        printed += sys.stdout.buffer.write(msgspec.json.encode(row) + b"\n")
        _require(printed <= MAX_UNPACKED_BYTES)  # one shared string may fill any number of cells


def _rows(data: bytes) -> Iterator[tuple[int, list[str], list[Hyperlink]] | None]:
    if data.startswith(b"PK"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        _require(sum(member.file_size for member in members) <= MAX_UNPACKED_BYTES)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in workbook.sheet_names:
        sheet, hyperlinks = _load(workbook, name)
        last_row, last_column = sheet.end or (0, 0)
        _require((last_row + 1) * (last_column + 1) <= MAX_SHEET_CELLS)
        for index, values in enumerate(sheet.iter_rows()):
            cells = [str(value) for value in values]
            if any(cells):
                yield index + 1, cells, hyperlinks.get(index, [])
        yield None


def _load(
    workbook: CalamineWorkbook, name: str
) -> tuple[CalamineSheet, dict[int, list[Hyperlink]]]:
    """A sheet, and its hyperlinks by row."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False, load_hyperlinks=True)
    except HyperlinksNotSupported:  # in .xls and .ods
        return workbook.get_sheet_by_name(name, load_merged_cells=False), {}
    by_row = defaultdict(list)
    _, first_column = sheet.start or (0, 0)  # rows leave out the empty columns before it
    for link in sheet.hyperlinks:
        row, column = link.range[0]
        if link.target:
            by_row[row].append((column - first_column, link.target))
    return sheet, by_row


def _require(within_limits: bool) -> None:
    if not within_limits:
        sys.exit(TOO_LARGE)


if __name__ == "__main__":
    try:
        main()
    except MemoryError:
        sys.exit(TOO_LARGE)
