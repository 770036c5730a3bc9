"""Turns typed text into patterns that ignore case in any script, in any database locale."""

from collections.abc import Callable
from itertools import groupby


def expression(text: str) -> str:
    """A PostgreSQL regular expression for `text` in any case."""
    return "".join(map(_any_case_of, text))


def clue(text: str) -> str:
    """A part of `text`, maybe empty, that every match holds once its ASCII is in lower case.

    Looking for it costs half as much as the expression, and a third if it has no letters.
    """
    caseless = _longest_run(text, lambda char: char.isalnum() and _cases(char) == [char])
    if len(caseless) >= 4:
        return caseless
    return _longest_run(text, lambda char: char.isascii() or _cases(char) == [char]).lower()


def _any_case_of(char: str) -> str:
    escapes = "".join(f"\\U{ord(form):08x}" for form in _cases(char))
    return f"[{escapes}]"


def _longest_run(text: str, belongs: Callable[[str], bool]) -> str:
    runs = ["".join(run) for is_wanted, run in groupby(text, belongs) if is_wanted]
    return max(runs, key=len, default="")


def _cases(char: str) -> list[str]:
    upper = char.upper()
    at_end_of_word = f"a{upper}".lower()[1:]  # differs for sigma
    forms = {char, char.lower(), upper, upper.lower(), at_end_of_word}
    return sorted(form for form in forms if len(form) == 1)
