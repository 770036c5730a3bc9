"""Reads config.toml and the environment into nested values, which are not checked yet."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from postbox.app import Alias
from postbox.config.errors import ConfigError

DEFAULT_FILE = Path("config.toml")
ALIASES = (
    Alias("DATABASE_URL", "database.url"),
    Alias("POSTBOX_JOBS", "jobs"),
    Alias("POSTBOX_APPS", "apps"),
)


class Variable(NamedTuple):
    name: str
    text: str


def read_values(
    file: Path | None, environ: Mapping[str, str], aliases: Iterable[Alias] = ()
) -> dict[str, Any]:
    """The values of `file`, or of config.toml if there is one. Variables win over them."""
    values = _read_toml(file or DEFAULT_FILE) if file or DEFAULT_FILE.exists() else {}
    for path, variable in _variables(environ, [*ALIASES, *aliases]):
        _place(values, path, variable)
    return values


def split_list(text: str) -> list[str]:
    """The items of a variable that holds a list with commas."""
    return [item.strip() for item in text.split(",") if item.strip()]


def match_name(name: str, known: Iterable[str]) -> str:
    """The known name that `name` spells. A variable has neither hyphens nor mixed case."""
    known = list(known)
    if name in known:
        return name
    return next((candidate for candidate in known if _letters(candidate) == _letters(name)), name)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"Cannot read {file}: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        bad_value = str(error).startswith(("Invalid value", "Expected newline"))
        hint = " Text needs quotes, and true and false are in lower case." if bad_value else ""
        raise ConfigError(f"{file} is not valid TOML: {error}.{hint}") from None


def _variables(
    environ: Mapping[str, str], aliases: Iterable[Alias]
) -> Iterator[tuple[list[str], Variable]]:
    """Each of our variables with its key's path. Where two set one key, the winner comes later."""
    for alias in aliases:
        variable = _read_variable(environ, alias.variable)
        if variable and variable.text:  # Compose passes on an unset variable as an empty one
            for key, text in alias.also.items():
                yield key.split("."), Variable(alias.variable, text)
            yield alias.key.split("."), variable
    for name in sorted({name.removesuffix("_FILE") for name in environ}):
        if name.startswith("POSTBOX_") and "__" in name:
            variable = _read_variable(environ, name)
            if variable:
                yield name.removeprefix("POSTBOX").lstrip("_").lower().split("__"), variable


def _read_variable(environ: Mapping[str, str], name: str) -> Variable | None:
    """From `name`, or from the file that `name`_FILE points to."""
    file = environ.get(f"{name}_FILE")
    if not file:
        # Windows .env files and `echo` leave a line end, which no HTTP header can carry.
        return Variable(name, environ[name].strip("\r\n")) if name in environ else None
    if environ.get(name):
        raise ConfigError(f"Both {name} and {name}_FILE are set. Keep one.")
    try:
        text = Path(file).read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "not UTF-8")
        raise ConfigError(f"{name}_FILE: cannot read {file}: {cause}") from None
    if not text:
        raise ConfigError(f"{name}_FILE: {file} is empty")
    return Variable(f"{name}_FILE", text)


def _place(values: dict[str, Any], path: list[str], variable: Variable) -> None:
    *tables, key = path
    for depth, name in enumerate(tables):
        if depth == 1:  # the NAME of [queues.NAME] and its like
            name = match_name(name.replace("_", "-"), values)
        values = values.setdefault(name, {})
        if not isinstance(values, dict):
            raise ConfigError(f"{variable.name}: {'.'.join(tables)} is not a table")
    values[key] = variable
