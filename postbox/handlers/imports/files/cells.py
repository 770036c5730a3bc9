"""Finds the addresses in one cell."""

import re
from contextlib import suppress
from functools import cache

from postbox.handlers import platforms
from postbox.handlers.profiles.urls import NotAProfile, Target, parse_target

BLANK = " \t\n\xa0\u3000\u200b\ufeff\x1a"
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_WRAPPING = "()[]<>\"'“”„‘’«»\u200b\u200e\u200f\ufeff"


def looks_like_a_link(text: str) -> bool:
    """Whether the text holds a URL of any site, or begins like a bare id or an @name."""
    return bool(_link_pattern().search(text))


def is_meant_as_a_profile(text: str) -> bool:
    """Whether the text names a platform's site, or is all but one of its ids."""
    return bool(_profile_pattern().search(text))


def addresses_in(cell: str) -> list[str]:
    """The words that look like URLs, ids or @names. An @name in a sentence is only a mention."""
    if not looks_like_a_link(cell):
        return []
    cell = cell.strip(BLANK)
    if cell.startswith("#") or not _BETWEEN_WORDS.search(cell):
        return [cell.strip(_WRAPPING)]
    words = [word.strip(_WRAPPING + ".:!") for word in _BETWEEN_WORDS.split(cell) if word]
    links = [word for word in words if looks_like_a_link(word)]
    if len(links) == len(words):
        return links
    return [link for link in links if not link.startswith("@")]


def target_or_none(address: str) -> Target | None:
    with suppress(NotAProfile):
        return parse_target(address)
    return None


@cache
def _link_pattern() -> re.Pattern[str]:
    ids = [rf"^\W*{each.id_start}" for each in platforms.every() if each.id_start]
    return re.compile("|".join(["://", r"\w\.[a-z]{2,}/", r"^\W*@", *ids, _any_site()]), re.I)


@cache
def _profile_pattern() -> re.Pattern[str]:
    ids = [f"^{each.mistyped_id}$" for each in platforms.every() if each.mistyped_id]
    return re.compile("|".join([f"(?i:{_any_site()})", *ids]))


def _any_site() -> str:
    sites = [re.escape(site) for platform in platforms.every() for site in platform.sites]
    return rf"\b(?:{'|'.join(sites)})"
