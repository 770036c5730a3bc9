"""Finds every profile that one row names, and says why any other address in it does not count."""

import re
from collections.abc import Container
from typing import NamedTuple

from postbox.handlers import platforms
from postbox.handlers.imports.files.cells import (
    BLANK,
    addresses_in,
    is_meant_as_a_profile,
    looks_like_a_link,
    target_or_none,
)
from postbox.handlers.imports.files.rows import Row
from postbox.handlers.imports.files.tables import Column
from postbox.handlers.imports.files.text_files import SEPARATOR
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.urls import NotAProfile, Target, parse_target

TEXT_LENGTH = 300
# What may stand under a platform's name and be no attempt at an address: a dash, a count, "none".
_PLACEHOLDER = re.compile(r"[\W\d_]*+(?:n/?a|none|no|null|tbd|k|m)?[\W_]*", re.I)


class Item(NamedTuple):
    row: int
    text: str
    target: Target


class Problem(NamedTuple):
    row: int
    text: str
    reason: str


class Skipped(NamedTuple):
    row: int
    text: str
    reason: str


Finding = Item | Problem | Skipped


class _Address(NamedTuple):
    text: str
    target: Target | None
    fault: str  # why there is no target
    column: Column

    @property
    def may_be_a_title(self) -> bool:
        if self.column.platform:
            return False
        if self.column.named_as_title or self.text.startswith("@"):
            return True
        return self.column.mostly_text and "://" not in self.text and "/" in self.text


def text_of(row: Row) -> str:
    return row.text.strip()[:TEXT_LENGTH]


def find_in_row(row: Row, columns: list[Column], platform: PlatformName | None) -> list[Finding]:
    """Return what the row holds, which is at least one finding."""
    swallowed = _swallowed_rows(row)
    if swallowed:
        row = row._replace(cells=[cell.partition("\n")[0] for cell in row.cells])
    addresses = _addresses(row, columns, platform)
    named = {each.target for each in addresses}
    if len(named) == 1 and (only := named.pop()):  # the usual row, which leaves nothing to weigh
        return [Item(row.number, text_of(row), only), *swallowed]
    sure = [each.target for each in addresses if each.target and not each.may_be_a_title]
    targets = dict.fromkeys(sure or [each.target for each in addresses if each.target])
    platforms_found = {target.platform for target in targets}
    text = text_of(row)
    findings: list[Finding] = [Item(row.number, text, target) for target in targets]
    for address in addresses:
        if address.target in targets:
            continue
        quoted = repr(address.text[:60])
        if sure and address.may_be_a_title:
            if _names_another(address, targets):
                reason = f"{quoted} was taken for a title: to import it, give its URL on a new row"
                findings.append(Skipped(row.number, text, reason))
        elif _deserves_a_problem(address, platforms_found):
            reason = f"{quoted}: {address.fault}" if len(addresses) > 1 else address.fault
            findings.append(Problem(row.number, text, reason))
    if not findings:
        no_address = f"no {platforms.either_title()} URL, channel id or @handle in this row"
        findings.append(Problem(row.number, text, addresses[0].fault if addresses else no_address))
    return findings + swallowed


def _addresses(row: Row, columns: list[Column], platform: PlatformName | None) -> list[_Address]:
    hyperlinks = dict(row.hyperlinks)
    found = []
    for index, (cell, column) in enumerate(zip(row.cells, columns, strict=False)):
        texts = addresses_in(cell)
        if column.platform and not texts and not _PLACEHOLDER.fullmatch(cell):
            texts = [cell.strip(BLANK)]
        hyperlink = hyperlinks.get(index)
        # A hyperlink may be left over from earlier text, so it yields to a URL in its cell.
        if hyperlink and target_or_none(hyperlink) and not any(map(target_or_none, texts)):
            found.append(_read(hyperlink, Column(), platform))
        elif texts:
            found += [_read(text, column, platform) for text in texts]
    return found


def _read(text: str, column: Column, platform: PlatformName | None) -> _Address:
    try:
        return _Address(text, parse_target(text, column.platform or platform), "", column)
    except NotAProfile as error:
        return _Address(text, None, str(error), column)


def _names_another(address: _Address, targets: Container[Target]) -> bool:
    if address.text.startswith("@"):
        name = address.text[1:].lower()
        mentioned = address.column.mentioned
        candidates = (mentioned,) if mentioned else platforms.NAMES
        return not any(Target(platform, "handle", name) in targets for platform in candidates)
    return address.target is not None


def _deserves_a_problem(address: _Address, platforms_found: set[PlatformName]) -> bool:
    """Whether it was meant as a profile, unlike a shop's link, or a title beside its URL."""
    if address.text.startswith("@") or is_meant_as_a_profile(address.text):
        return True
    platform = address.column.platform
    return platform is not None and platform not in platforms_found


def _swallowed_rows(row: Row) -> list[Finding]:
    """Two stray quotes make one cell of the rows between them, which keep their columns."""
    first, *later = row.text.split("\n")
    if not later or '"' not in first:
        return []
    separators = len(SEPARATOR.findall(first))
    reason = f"inside a quote that opens on row {row.number}"
    return [
        Problem(number, line.strip()[:TEXT_LENGTH], reason)
        for number, line in enumerate(later, row.number + 1)
        if separators and len(SEPARATOR.findall(line)) == separators
        if looks_like_a_link(line)
    ]
