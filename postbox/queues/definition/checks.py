"""Checks on the names and numbers that people give the engine."""

from collections.abc import Iterable
from zoneinfo import ZoneInfo

from postbox.queues.errors import DefinitionError
from postbox.spelling import did_you_mean, nearest

MAX_NAME = 200
MAX_INT = 2**31 - 1


def check_name(name: object, what: str, error: type[Exception] = DefinitionError) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise error(f"{what} must have 1 to {MAX_NAME} printable characters, not {name!r:.60}")
    return name


def check_names(
    names: object, what: str, error: type[Exception] = DefinitionError
) -> tuple[str, ...]:
    """One name, or several."""
    listed = names if isinstance(names, list | tuple | set | frozenset) else (names,)
    return tuple(dict.fromkeys(check_name(name, what, error) for name in listed))


def check_int(
    number: object, what: str, least: int = -MAX_INT, error: type[Exception] = DefinitionError
) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or not least <= number <= MAX_INT:
        raise error(f"{what} must be a whole number from {least:,} to {MAX_INT:,}, not {number!r}")
    return number


def check_timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, TypeError, OSError):
        raise DefinitionError(
            f"Unknown time zone {name!r}. Use a name such as Europe/Berlin."
        ) from None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    meant = nearest(name[:MAX_NAME], known)
    return f"Unknown {what} {name[:MAX_NAME]!r}.{did_you_mean(meant and repr(meant))}"
