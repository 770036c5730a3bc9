"""Tells a sheet's heading from its body, and what its columns are for."""

import re
from functools import cache
from typing import NamedTuple

from postbox.handlers import platforms
from postbox.handlers.imports.files.cells import addresses_in, looks_like_a_link, target_or_none
from postbox.handlers.imports.files.rows import Row
from postbox.handlers.imports.files.text_files import split_like
from postbox.handlers.platforms import PlatformName

MAX_HEADING_ROWS = 20
SAMPLE_ROWS = 200
STUDIED_COLUMNS = 200  # later ones are read too, as a plain list is

_COLUMN_WORDS = (
    "channel|kanal|canal|chaîne|profile?|page|creator|account|handle|user|name|url|link|id"
)
_TITLE_WORDS = re.compile(r"tit[lr]e|titel|t[ií]t[uo]lo|name|\bnom|назв|タイトル", re.I)
_ADDRESS_WORDS = re.compile(r"url|link|handle|\bid\b", re.I)


class Column(NamedTuple):
    """Nothing is known of a column by default, as in a plain list."""

    platform: PlatformName | None = None  # the header says whose profiles it holds
    mentioned: PlatformName | None = None  # the header names it, perhaps among other words
    named_as_title: bool = False
    mostly_text: bool = False


class Table(NamedTuple):
    heading: list[Row]  # the header, and any title above it
    body: list[Row]
    columns: list[Column]

    def columns_of(self, row: Row) -> list[Column]:
        """No header can be trusted for a row with too many cells."""
        if len(row.cells) <= len(self.columns):
            return self.columns
        return [Column()] * len(row.cells)


def read_table(rows: list[Row]) -> Table:
    count = _count_heading_rows(rows)
    heading = rows[:count]
    body = [split_like(heading[-1], row) for row in rows[count:]] if heading else rows
    sample = body[:SAMPLE_ROWS]
    names = heading[-1].cells if heading else [""] * max((len(r.cells) for r in sample), default=0)
    studied = names[:STUDIED_COLUMNS]
    columns = [_column(name.strip(), index, sample) for index, name in enumerate(studied)]
    columns += [Column()] * (len(names) - len(studied))
    return Table(heading, body, columns)


def _column(name: str, index: int, sample: list[Row]) -> Column:
    for platform in platforms.NAMES:
        name = re.sub(r"[\W_]?".join(platform), platform, name, flags=re.I)  # if written apart
    name = name.replace("_", " ")
    named = _platforms_named_in(name)
    if named or _ADDRESS_WORDS.search(name):
        mentioned = named[0] if len(named) == 1 else None
        return Column(mentioned if _column_name().fullmatch(name) else None, mentioned)
    if _TITLE_WORDS.search(name) or (index == 2 and all(map(_is_from_an_export, sample))):
        return Column(named_as_title=True)
    cells = [row.cells[index] for row in sample if "".join(row.cells[index : index + 1]).strip()]
    links = sum(1 for cell in cells if looks_like_a_link(cell))
    return Column(mostly_text=2 * links < len(cells))


@cache
def _column_name() -> re.Pattern[str]:
    """Matches a header of up to three usual words, such as "Channel URL"."""
    nicknames = [nickname for platform in platforms.every() for nickname in platform.nicknames]
    words = "|".join([*platforms.NAMES, *nicknames, _COLUMN_WORDS])
    return re.compile(rf"(?:(?:{words})s?[\W_]*){{1,3}}", re.I)


def _platforms_named_in(header: str) -> list[PlatformName]:
    header = header.lower()
    words = set(re.findall(r"\w+", header))
    return [
        platform.name
        for platform in platforms.every()
        if platform.name in header or words.intersection(platform.nicknames)
    ]


def _is_from_an_export(row: Row) -> bool:
    return any(platform.is_export_row(row.cells) for platform in platforms.every())


def _count_heading_rows(rows: list[Row]) -> int:
    leading: list[Row] = []
    for row in rows[:MAX_HEADING_ROWS]:
        if _has_link(row) and not _is_title(row):
            break
        leading.append(row)
    first = rows[len(leading)] if len(rows) > len(leading) else None
    wide = [n for n, row in enumerate(leading) if _is_as_wide_as(row, first)]
    # The row with the most column names, since a title or a bad row may hold one too.
    names = [sum(bool(_column_name().fullmatch(c.strip())) for c in row.cells) for row in leading]
    named = [n for n, count in enumerate(names) if count and count == max(names)]
    return max(named[-1:] + wide[:1], default=-1) + 1


def _is_as_wide_as(row: Row, first: Row | None) -> bool:
    if first is None:
        return _width(row) > 1
    # In a plain list, a comma in a bad first line does not make it a header.
    return len(first.cells) > 1 and _width(row) >= max(2, _width(split_like(row, first)))


def _has_link(row: Row) -> bool:
    shows_one = any(looks_like_a_link(cell) for cell in row.cells)
    return shows_one or any(target_or_none(url) for _, url in row.hyperlinks)


def _is_title(row: Row) -> bool:
    """Several words in one cell, which may mention a site but name no profile."""
    text = "".join(row.cells)
    if _width(row) > 1 or len(text.split()) == 1:
        return False
    addresses = addresses_in(text) + [url for _, url in row.hyperlinks]
    return not any(address.startswith("@") or target_or_none(address) for address in addresses)


def _width(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())
