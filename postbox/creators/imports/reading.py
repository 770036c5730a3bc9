"""Finds the profile that each row names. Columns are told by what they hold, so headers may be in any language."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from postbox.creators.imports.rows import ImportRefused, Row
from postbox.creators.imports.text_files import SEPARATOR, text_rows
from postbox.creators.imports.workbooks import SIGNATURES, workbook_sheets
from postbox.creators.urls import NotAProfile, Platform, Target, parse_target

MAX_BYTES = 50 * 2**20
MAX_ROWS = 500_000
TOO_MANY_ROWS = f"an import is limited to {MAX_ROWS:,} rows"
MAX_HEADING_ROWS = 20
TEXT_LENGTH = 300
IDS_PER_UNIT = 50
BLANK = " \t\n\xa0\u3000\u200b\ufeff\x1a"

SHOWN, HIDDEN, BARE = range(3)  # a URL in a cell, one behind its text, an @name
SUREST_FIRST = ("id", "handle", "user", "video", "playlist", "custom")
LOOKS_LIKE_A_LINK = re.compile(
    r"://|\w\.[a-z]{2,}/|^\W*@|^\W*UC\S{10}|\b(?:youtube\.com|youtu\.be|instagram\.com)", re.I
)
COLUMN_NAME = re.compile(
    r"(?:(?:youtube|instagram|channel|kanal|canal|chaîne|profile?|creator|account|handle|user|name|url|link|id)s?"
    r"[\W_]*){1,3}",
    re.I,
)


class Item(NamedTuple):
    row: int
    text: str
    target: Target


class Problem(NamedTuple):
    row: int
    text: str
    reason: str


@dataclass(slots=True)
class ImportList:
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def estimate_units(self) -> int:
        """About how many Data API units it takes to resolve the items."""
        kinds = Counter(
            item.target.kind for item in self.items if item.target.platform == "youtube"
        )
        by_id = kinds["id"] + kinds["custom"] + kinds["video"] + kinds["playlist"]
        packed = sum(
            math.ceil(count / IDS_PER_UNIT) for count in (by_id, kinds["video"], kinds["playlist"])
        )
        return packed + kinds["handle"] + kinds["user"]

    def require_items(self) -> None:
        if self.items:
            return
        if not self.problems:
            raise ImportRefused("no channel or profile found: there are no rows to import")
        row, text, reason = next(
            (p for p in self.problems if LOOKS_LIKE_A_LINK.search(p.text)), self.problems[0]
        )
        raise ImportRefused(f"no channel or profile found; row {row} ({text[:60]!r}): {reason}")


def read_file(data: bytes, platform: Platform | None = None) -> ImportList:
    if len(data) > MAX_BYTES:
        raise ImportRefused("an import is limited to 50 MiB")
    sheets = workbook_sheets(data) if data.startswith(SIGNATURES) else [text_rows(data)]
    bodies = (
        _below_heading(row for row in sheet if "".join(row.cells).strip(BLANK)) for sheet in sheets
    )
    return _collect(chain.from_iterable(bodies), platform)


def read_urls(urls: Iterable[str], platform: Platform | None = None) -> ImportList:
    return _collect(
        (Row(number, url, [url]) for number, url in enumerate(urls, 1) if url.strip()), platform
    )


def combine(lists: Iterable[ImportList]) -> ImportList:
    combined, items = ImportList(), dict[Target, Item]()
    for found in lists:
        combined.problems += found.problems
        for item in found.items:
            items.setdefault(item.target, item)
    combined.items = list(items.values())
    if len(combined.items) + len(combined.problems) > MAX_ROWS:
        raise ImportRefused(TOO_MANY_ROWS)
    return combined


def _collect(rows: Iterable[Row], platform: Platform | None) -> ImportList:
    found = ImportList()
    seen: set[Target] = set()
    for row in _within_limit(rows):
        try:
            target = _surest_target(row, platform)
        except NotAProfile as error:
            found.problems.append(Problem(row.number, row.text.strip()[:TEXT_LENGTH], str(error)))
            continue
        finally:
            if "\n" in row.text:
                found.problems += _swallowed(row)
        if target not in seen:
            seen.add(target)
            found.items.append(Item(row.number, row.text.strip()[:TEXT_LENGTH], target))
    return found


def _swallowed(row: Row) -> Iterator[Problem]:
    """Two stray quotes make one cell of the rows between them. Those have a link and the first line's columns."""
    first, *later = row.text.split("\n")
    for number, line in enumerate(later if '"' in first else (), row.number + 1):
        if LOOKS_LIKE_A_LINK.search(line) and len(SEPARATOR.findall(line)) == len(
            SEPARATOR.findall(first)
        ):
            yield Problem(
                number, line.strip()[:TEXT_LENGTH], f"inside a quote that opens on row {row.number}"
            )


def _within_limit(rows: Iterable[Row]) -> list[Row]:
    """Count before parsing, so that a list that is too long is refused at once."""
    kept: list[Row] = []
    for row in rows:
        if len(kept) == MAX_ROWS:
            raise ImportRefused(TOO_MANY_ROWS)
        kept.append(row)
    return kept


def _below_heading(rows: Iterator[Row]) -> Iterator[Row]:
    """Drop a header and any title above it. Other rows without a link stay, and are reported."""
    leading: list[Row] = []
    first: list[Row] = []
    for row in rows:
        if len(leading) == MAX_HEADING_ROWS or (_has_link(row) and not _is_title(row)):
            first = [row]
            break
        leading.append(row)
    # In a plain list, a comma in a bad first line does not make it a header.
    is_table = not first or len(first[0].cells) > 1
    width = max(2, _width(first[0])) if first else 2
    wide = [n for n, row in enumerate(leading) if is_table and _width(row) >= width]
    # The row with the most column names, since a title or a bad row may hold one too.
    names = [sum(1 for cell in row.cells if COLUMN_NAME.fullmatch(cell.strip())) for row in leading]
    named = [n for n, count in enumerate(names) if count and count == max(names)]
    header = max(named[-1:] + wide[:1], default=-1)
    return chain(leading[header + 1 :], first, rows)


def _has_link(row: Row) -> bool:
    return any(LOOKS_LIKE_A_LINK.search(cell) for cell in row.cells) or bool(_behind_text(row))


def _is_title(row: Row) -> bool:
    """Several words in one cell, which may mention a site but name no profile."""
    if _width(row) > 1 or len("".join(row.cells).split()) == 1:
        return False
    try:
        _surest_target(row, None)
    except NotAProfile:
        return True
    return False


def _width(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _surest_target(row: Row, platform: Platform | None) -> Target:
    links = [cell.strip() for cell in row.cells if LOOKS_LIKE_A_LINK.search(cell)]
    candidates: list[tuple[int, int, int, Target]] = []
    errors = []
    for position, cell in enumerate(links):
        try:
            target = _parse_cell(cell, platform)
        except NotAProfile as error:
            errors.append(error)
            continue
        if target.kind == "id":
            return target
        # A bare @name may only be the row's title, so any URL is surer.
        candidates.append(
            (
                BARE if cell.startswith("@") else SHOWN,
                SUREST_FIRST.index(target.kind),
                position,
                target,
            )
        )
    # A hyperlink may be left over from earlier text, so it yields to any URL that shows.
    candidates += [
        (HIDDEN, SUREST_FIRST.index(target.kind), n, target)
        for n, target in enumerate(_behind_text(row))
    ]
    if candidates:
        return min(candidates)[-1]
    raise (
        errors[0]
        if errors
        else NotAProfile("no YouTube or Instagram URL, channel id or @handle in this row")
    )


def _behind_text(row: Row) -> list[Target]:
    targets = []
    for url in row.hyperlinks:
        with suppress(NotAProfile):
            targets.append(parse_target(url))
    return targets


def _parse_cell(cell: str, platform: Platform | None) -> Target:
    words = cell.split()
    if len(words) > 1 and not cell.startswith("#"):
        # A URL or id with a remark beside it. An @name among other words is only a mention.
        links = [
            word for word in words if LOOKS_LIKE_A_LINK.search(word) and not word.startswith("@")
        ]
        cell = links[0] if links else cell
    return parse_target(cell.strip("()[]“”„‘’«»"), platform)
