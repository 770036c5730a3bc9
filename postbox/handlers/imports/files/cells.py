"""Finds the addresses in one cell."""

import re
from contextlib import suppress

from postbox.handlers.profiles.urls import NotAProfile, Target, parse_target

BLANK = " \t\n\xa0\u3000\u200b\ufeff\x1a"
_SITES = r"\b(?:youtube\.com|youtu\.be|instagram\.com)"
LOOKS_LIKE_A_LINK = re.compile(rf"://|\w\.[a-z]{{2,}}/|^\W*@|^\W*UC\S{{10}}|{_SITES}", re.I)
MEANT_AS_A_PROFILE = re.compile(rf"(?i:{_SITES})|^UC[\w-]{{18,26}}$")
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_WRAPPING = "()[]<>\"'“”„‘’«»\u200b\u200e\u200f\ufeff"


def addresses_in(cell: str) -> list[str]:
    """The words that look like URLs, ids or @names. An @name in a sentence is only a mention."""
    if not LOOKS_LIKE_A_LINK.search(cell):
        return []
    cell = cell.strip(BLANK)
    if cell.startswith("#") or not _BETWEEN_WORDS.search(cell):
        return [cell.strip(_WRAPPING)]
    words = [word.strip(_WRAPPING + ".:!") for word in _BETWEEN_WORDS.split(cell) if word]
    links = [word for word in words if LOOKS_LIKE_A_LINK.search(word)]
    if len(links) == len(words):
        return links
    return [link for link in links if not link.startswith("@")]


def target_or_none(address: str) -> Target | None:
    with suppress(NotAProfile):
        return parse_target(address)
    return None
