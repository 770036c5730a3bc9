"""Mistakes in the settings, told in one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class ConfigError(Exception):
    """The settings cannot be used. The message names the key."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no choice is near."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
