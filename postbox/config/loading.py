"""Turns config.toml and the environment into Settings, or into one line that names the wrong key."""

import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from postbox.config.environment import Variable, read_variables
from postbox.config.errors import ConfigError, suggestion
from postbox.config.keys import Key, keys_of, match_name
from postbox.config.section import Section
from postbox.config.settings import Settings

DEFAULT_FILE = Path("config.toml")
Table = TypeVar("Table", bound=Section)


def load_settings(file: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    """Read `file`, or config.toml if there is one. The environment wins over it."""
    values = _read_toml(file or DEFAULT_FILE) if file or DEFAULT_FILE.exists() else {}
    _refuse_single_underscores(environ)
    for path, variable in read_variables(environ):
        _place(values, path, variable)
    return build_settings(values)


def build_settings(values: Mapping[str, Any]) -> Settings:
    """Check plain values, nested as in config.toml."""
    return _build(Settings, values, "")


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


def _refuse_single_underscores(environ: Mapping[str, str]) -> None:
    """Ignoring POSTBOX_DATABASE_URL would put jobs into a private database, unnoticed."""
    for name, text in environ.items():
        table, _, key = name.removeprefix("POSTBOX_").lower().partition("_")
        # Kubernetes sets POSTBOX_HTTP_PORT=tcp://... for a service named postbox-http.
        if (
            name.startswith("POSTBOX_")
            and text
            and not text.startswith("tcp://")
            and table in keys_of(Settings)
        ):
            section, meant = keys_of(Settings)[table].table, f"POSTBOX_{table}__{key}".upper()
            if section and key.removesuffix("_file") in keys_of(section) and meant not in environ:
                raise ConfigError(
                    f"Unknown variable {name}. Did you mean {meant}, with two underscores?"
                )


def _place(values: dict[str, Any], path: list[str], variable: Variable) -> None:
    *tables, key = path
    for depth, name in enumerate(tables):
        values = values.setdefault(
            match_name(name.replace("_", "-"), values) if depth == 1 else name, {}
        )
        if not isinstance(values, dict):
            raise ConfigError(f"{variable.name}: {'.'.join(tables)} is not a table")
    values[key] = variable


def _build(table: type[Table], values: object, path: str) -> Table:
    if isinstance(values, table):
        return values
    keys = keys_of(table)
    fields = {}
    for name, value in _as_table(values, path).items():
        where = f"{path}.{name}".lstrip(".")
        if name not in keys:
            raise ConfigError(
                f"Unknown setting {where}{_source(value)}.{_advice(name, table, path)}"
            )
        fields[name] = _convert(keys[name], value, where)
    try:
        return table(**fields)
    except ValueError as error:
        raise ConfigError(
            str(error) if str(error).startswith(path) else f"{path}: {error}"
        ) from None


def _convert(key: Key, value: Any, path: str) -> Any:
    if key.table:
        return _build(key.table, value, path)
    if key.named_tables:
        tables = _as_table(value, path)
        if misplaced := [
            name for name, table in tables.items() if not isinstance(table, Mapping | Section)
        ]:
            raise ConfigError(
                f"{path}.{misplaced[0]} belongs in a table with a name, such as [{path}.NAME]."
            )
        return {
            name: _build(key.named_tables, table, f"{path}.{name}")
            for name, table in tables.items()
        }
    try:
        converted = msgspec.convert(_unpack(key, value), key.type, strict=not _source(value))
    except msgspec.DecodeError as error:
        choices = getattr(getattr(key.type, "__origin__", None), "__args__", ())
        listed = f". Choose from: {', '.join(map(repr, choices))}" if "enum" in str(error) else ""
        raise ConfigError(f"Wrong value for {path}{_source(value)}: {error}{listed}.") from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise ConfigError(f"Wrong value for {path}{_source(value)}: it must be a finite number.")
    return converted


def _unpack(key: Key, value: Any) -> Any:
    """A variable holds a list as JSON or with commas, and a table as JSON."""
    if isinstance(value, Mapping):
        return {
            name: item.text if isinstance(item, Variable) else item for name, item in value.items()
        }
    if not isinstance(value, Variable):
        return value
    if not isinstance(key.default, str) and value.text.startswith(("[", "{")):
        return msgspec.json.decode(value.text)
    if isinstance(key.default, tuple):
        return [item.strip() for item in value.text.split(",") if item.strip()]
    return value.text


def _as_table(values: object, path: str) -> Mapping[str, Any]:
    if not isinstance(values, Mapping):
        raise ConfigError(f"{path}{_source(values)} must be a table, written [{path}].")
    return values


def _source(value: object) -> str:
    if isinstance(value, Mapping):
        return next(filter(None, map(_source, value.values())), "")
    return f" (from {value.name})" if isinstance(value, Variable) else ""


def _advice(name: str, table: type[Section], path: str) -> str:
    """The nearest key of this table, or else the same key in another."""
    if near := suggestion(name, keys_of(table)):
        return near.replace("mean ", f"mean {path}.") if path else near
    if name in keys_of(Settings):
        return f" {name} belongs at the top level, not under [{path}]."
    for key in keys_of(Settings).values():
        if key.table and name in keys_of(key.table):
            return f" Did you mean {key.name}.{name}?"
    return f" The keys there are: {', '.join(keys_of(table))}."
