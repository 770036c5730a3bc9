"""Reads a file or a list of URLs into what to import, with an outcome for every other row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from postbox.handlers import platforms
from postbox.handlers.imports.files.cells import BLANK, looks_like_a_link
from postbox.handlers.imports.files.findings import (
    Finding,
    Item,
    Problem,
    Skipped,
    find_in_row,
    text_of,
)
from postbox.handlers.imports.files.history import refuse_history
from postbox.handlers.imports.files.rows import ImportRefused, Row
from postbox.handlers.imports.files.tables import MAX_HEADING_ROWS, Column, Table, read_table
from postbox.handlers.imports.files.text_files import text_rows
from postbox.handlers.imports.files.workbooks import SIGNATURES, workbook_sheets
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.urls import Target

MAX_BYTES = 50 * 2**20
MAX_ROWS = 500_000
TOO_MANY_ROWS = f"an import is limited to {MAX_ROWS:,} rows, and as many addresses"


@dataclass(slots=True)
class ImportList:
    findings: list[Finding]  # in the input's order

    @property
    def items(self) -> list[Item]:
        return [finding for finding in self.findings if isinstance(finding, Item)]

    @property
    def problems(self) -> list[Problem]:
        return [finding for finding in self.findings if isinstance(finding, Problem)]

    @property
    def skipped(self) -> list[Skipped]:
        return [finding for finding in self.findings if isinstance(finding, Skipped)]

    def estimate_units(self) -> dict[str, int]:
        """About how many units of each platform's budget it takes to import the items."""
        targets = [item.target for item in self.items]
        units = {}
        for platform in platforms.every():
            if platform.import_budget:
                own = [target for target in targets if target.platform == platform.name]
                units[platform.import_budget] = platform.estimate_units(own)
        return units

    def require_items(self) -> None:
        if self.items:
            return
        problems = self.problems
        if not problems:
            raise ImportRefused("no channel or profile found: there are no rows to import")
        with_links = (problem for problem in problems if looks_like_a_link(problem.text))
        row, text, reason = next(with_links, problems[0])
        raise ImportRefused(f"no channel or profile found; row {row} ({text[:60]!r}): {reason}")


def read_file(data: bytes, platform: PlatformName | None = None) -> ImportList:
    if len(data) > MAX_BYTES:
        raise ImportRefused("an import is limited to 50 MiB")
    sheets = workbook_sheets(data) if data.startswith(SIGNATURES) else [text_rows(data)]
    tables = []
    room = MAX_ROWS
    for sheet in sheets:
        filled = (row for row in sheet if "".join(row.cells).strip(BLANK))
        # Counted before any is parsed, so that a list that is too long is refused at once.
        table = read_table(list(islice(filled, room + MAX_HEADING_ROWS + 1)))
        room -= len(table.body)
        if room < 0:
            raise ImportRefused(TOO_MANY_ROWS)
        tables.append(table)
    for table in tables:
        refuse_history(table)
    return _without_repeats(_find_in_table(table, platform) for table in tables)


def read_urls(urls: Iterable[str], platform: PlatformName | None = None) -> ImportList:
    rows = [Row(number, url, [url]) for number, url in enumerate(urls, 1) if url.strip()]
    if len(rows) > MAX_ROWS:
        raise ImportRefused(TOO_MANY_ROWS)
    return _without_repeats([_find_in_table(Table([], rows, [Column()]), platform)])


def combine(lists: Iterable[ImportList]) -> ImportList:
    return _without_repeats(found.findings for found in lists)


def _find_in_table(table: Table, platform: PlatformName | None) -> Iterator[Finding]:
    for row in table.heading:
        yield Skipped(row.number, text_of(row), "taken for a heading, since it names no profile")
    for row in table.body:
        yield from find_in_row(row, table.columns_of(row), platform)


def _without_repeats(sources: Iterable[Iterable[Finding]]) -> ImportList:
    kept: list[Finding] = []
    first_seen: dict[Target, tuple[int, int]] = {}
    counted = 0
    for source, findings in enumerate(sources):
        for finding in findings:
            counted += not isinstance(finding, Skipped)
            if counted > MAX_ROWS:
                raise ImportRefused(TOO_MANY_ROWS)
            if not isinstance(finding, Item):
                kept.append(finding)
            elif finding.target in first_seen:
                first_source, first_row = first_seen[finding.target]
                place = "" if first_source == source else " of an earlier sheet or file"
                reason = f"{finding.target.value} repeats row {first_row}{place}"
                kept.append(Skipped(finding.row, finding.text, reason))
            else:
                first_seen[finding.target] = (source, finding.row)
                kept.append(finding)
    return ImportList(kept)
