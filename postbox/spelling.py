"""Finds what a misspelt name was meant to be."""

from collections.abc import Iterable


def nearest(word: str, choices: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # not at the top, which would slow `postbox --help`

    matches = get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(meant: str | None) -> str:
    """A sentence to append to an error, or nothing."""
    return f" Did you mean {meant}?" if meant else ""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """`did_you_mean`, for the nearest choice."""
    return did_you_mean(nearest(word, choices))
