"""Turns config.toml and the environment into Settings, or into a line that names the wrong key."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from postbox.config.apps import dormant_keys, find_apps
from postbox.config.composing import settings_type
from postbox.config.errors import ConfigError
from postbox.config.keys import Key, keys_of
from postbox.config.section import Section
from postbox.config.settings import Settings
from postbox.config.sources import Variable, read_values, split_list
from postbox.spelling import did_you_mean, nearest

Table = TypeVar("Table", bound=Section)


def load_settings(file: Path | None = None, environ: Mapping[str, str] = os.environ) -> Settings:
    """Read `file`, or config.toml if there is one. The environment wins over it."""
    apps = find_apps(read_values(file, environ))
    _refuse_single_underscores(environ, settings_type(apps))
    aliases = [alias for app in apps for alias in app.aliases]
    return build_settings(read_values(file, environ, aliases))


def build_settings(values: Mapping[str, Any]) -> Settings:
    """Check plain values, nested as in config.toml."""
    root = settings_type(find_apps(values))
    return _build(root, _without_dormant_keys(values, root), "", root)


def _without_dormant_keys(values: Mapping[str, Any], root: type[Settings]) -> dict[str, Any]:
    kept = dict(values)
    for path in dormant_keys(values):
        name, _, key = path.partition(".")
        # A name that another app has taken is not dormant.
        if name not in keys_of(root):
            kept.pop(name, None)
            continue
        is_dormant = key and key not in keys_of(keys_of(root)[name].type)
        if is_dormant and isinstance(kept.get(name), Mapping):
            kept[name] = {other: value for other, value in kept[name].items() if other != key}
    return kept


def _refuse_single_underscores(environ: Mapping[str, str], root: type[Settings]) -> None:
    """Ignoring POSTBOX_DATABASE_URL would put jobs into a private database, unnoticed."""
    tables = {key.name: key.table for key in keys_of(root).values() if key.table}
    for name, text in environ.items():
        # Kubernetes sets POSTBOX_HTTP_PORT=tcp://... for a service named postbox-http.
        if not name.startswith("POSTBOX_") or not text or text.startswith("tcp://"):
            continue
        table, _, key = name.removeprefix("POSTBOX_").lower().partition("_")
        meant = f"POSTBOX_{table}__{key}".upper()
        is_key = table in tables and key.removesuffix("_file") in keys_of(tables[table])
        if is_key and meant not in environ:
            advice = did_you_mean(f"{meant}, with two underscores")
            raise ConfigError(f"Unknown variable {name}.{advice}")


def _build(table: type[Table], values: object, path: str, root: type[Settings]) -> Table:
    if isinstance(values, table):
        return values
    keys = keys_of(table)
    fields: dict[str, object] = {}
    for name, value in _as_table(values, path).items():
        where = f"{path}.{name}".lstrip(".")
        if name not in keys:
            advice = _advice(name, table, path, root)
            raise ConfigError(f"Unknown setting {where}{_source(value)}.{advice}")
        key = keys[name]
        if key.table:
            fields[name] = _build(key.table, value, where, root)
        elif key.named_tables:
            fields[name] = _build_named(key.named_tables, value, where, root)
        else:
            fields[name] = _convert(key, value, where)
    try:
        return table(**fields)
    except ValueError as error:
        message = str(error)
        raise ConfigError(message if message.startswith(path) else f"{path}: {message}") from None


def _build_named(
    table: type[Table], values: object, path: str, root: type[Settings]
) -> dict[str, Table]:
    built = {}
    for name, value in _as_table(values, path).items():
        if not isinstance(value, Mapping | Section):
            raise ConfigError(
                f"{path}.{name} belongs in a table with a name, such as [{path}.NAME]."
            )
        built[name] = _build(table, value, f"{path}.{name}", root)
    return built


def _convert(key: Key, value: Any, path: str) -> Any:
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
        return split_list(value.text)
    return value.text


def _as_table(values: object, path: str) -> Mapping[str, Any]:
    if not isinstance(values, Mapping):
        raise ConfigError(f"{path}{_source(values)} must be a table, written [{path}].")
    return values


def _source(value: object) -> str:
    if isinstance(value, Mapping):
        return next(filter(None, map(_source, value.values())), "")
    return f" (from {value.name})" if isinstance(value, Variable) else ""


def _advice(name: str, table: type[Section], path: str, root: type[Settings]) -> str:
    """The nearest key of this table, or else the same key in another."""
    near = nearest(name, keys_of(table))
    if near:
        return did_you_mean(f"{path}.{near}".lstrip("."))
    if name in keys_of(root):
        return f" {name} belongs at the top level, not under [{path}]."
    for key in keys_of(root).values():
        if key.table and name in keys_of(key.table):
            return did_you_mean(f"{key.name}.{name}")
    return f" The keys there are: {', '.join(keys_of(table))}."
