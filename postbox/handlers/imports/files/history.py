"""Refuses a file of figures by day, whose figures an import would drop."""

import re

from postbox.handlers.imports.files.cells import addresses_in
from postbox.handlers.imports.files.rows import ImportRefused
from postbox.handlers.imports.files.tables import MAX_HEADING_ROWS, SAMPLE_ROWS, Table

# Dates for each profile that make a history. A list of bookings has a few too.
DATES_UNDER_A_COUNT = 2
DATES_OTHERWISE = 7

_OUR_EXPORT = {"day", "external_id"}
_DATE = re.compile(r"\d{1,4}([-/. ])(?:\d{1,2}|[^\W\d]{3,9})\1\d{1,4}\b|[^\W\d]{3,9} \d\d?, \d{4}")
_MONTH = re.compile(r"\d{4}-\d\d|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*[ -]\d+", re.I)
_FIGURE = re.compile(r"\d[\d.,' ]*[km]?", re.I)
_DATE_NAME = re.compile(r"date|day|week|month|datum|fecha", re.I)
_COUNT_NAME = re.compile(r"follower|subscriber|abonn|views", re.I)


def refuse_history(table: Table) -> None:
    top = table.heading + table.body[:MAX_HEADING_ROWS]
    is_ours = any(_OUR_EXPORT.issubset(map(str.strip, row.cells)) for row in top)
    names_a_count = any(_COUNT_NAME.search(row.text) for row in table.heading)
    needed = DATES_UNDER_A_COUNT if names_a_count else DATES_OTHERWISE
    if (
        is_ours
        or _dated_columns(table) >= DATES_UNDER_A_COUNT
        or _dates_per_profile(table) >= needed
    ):
        raise ImportRefused(
            "this file holds figures by date, and history cannot be imported: "
            "to track its profiles, give a list that names each once, without the dates"
        )


def _dated_columns(table: Table) -> int:
    """How many columns hold figures under a date."""
    header = table.heading[-1].cells if table.heading else []
    names = enumerate(map(str.strip, header))
    dated = {index for index, name in names if _DATE.match(name) or _MONTH.fullmatch(name)}
    with_figures = {
        index
        for row in table.body[:SAMPLE_ROWS]
        for index, cell in enumerate(row.cells)
        if index in dated and _FIGURE.fullmatch(cell.strip())
    }
    return len(with_figures)


def _dates_per_profile(table: Table) -> float:
    header = table.heading[-1].cells if table.heading else []
    named = {index for index, name in enumerate(header) if _DATE_NAME.fullmatch(name.strip())}
    observations = set()
    undated = 0
    for row in table.body:
        if 2 * undated >= len(table.body):
            return 0
        cells = enumerate(map(str.strip, row.cells))
        dates = tuple(cell for index, cell in cells if index in named or _DATE.match(cell))
        if not dates:
            undated += 1
            continue
        addresses = tuple(address for cell in row.cells for address in addresses_in(cell))
        if addresses:
            observations.add((addresses, dates))
    if 2 * len(observations) <= len(table.body):
        return 0
    return len(observations) / len({addresses for addresses, _ in observations})
