"""Finds the apps that the settings turn on. It runs before the settings are checked."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from postbox.app import App
from postbox.config.errors import ConfigError, Owners
from postbox.config.modules import PACKAGE, import_named
from postbox.config.sources import Variable, split_list

# Each name's folder has the app in app.py. It is on unless its table says `enabled = false`.
BUILT_IN = {"creators": "handlers"}

# An app's name is also that of its schema, and of its folder of assets.
RESERVED_NAMES = ("postbox", "access", "public", "lib", "pages", "styles")


def find_apps(values: Mapping[str, Any]) -> tuple[App, ...]:
    """The built-in apps that are on, and then those that `apps` names."""
    off = turned_off(values)
    modules = [f"postbox.{folder}.app" for name, folder in BUILT_IN.items() if name not in off]
    names = Owners("app name")
    for name in (*RESERVED_NAMES, *off):
        names.add(name, "Postbox")
    apps = []
    for module in dict.fromkeys([*modules, *_listed(values.get("apps", ()))]):
        app = _import_app(module)
        names.add(app.name, f"module {module}")
        apps.append(app)
    return tuple(apps)


def turned_off(values: Mapping[str, Any]) -> list[str]:
    """The names of the built-in apps that are off."""
    return [name for name in BUILT_IN if _is_off(values.get(name))]


def dormant_keys(values: Mapping[str, Any]) -> Iterator[str]:
    """The tables and keys of the built-in apps that are off. Settings may keep them, unread."""
    for name in turned_off(values):
        lines = (PACKAGE / BUILT_IN[name] / "keys.txt").read_text(encoding="utf-8").splitlines()
        yield from (line for line in lines if not line.startswith("#"))


def _is_off(table: object) -> bool:
    enabled = table.get("enabled") if isinstance(table, Mapping) else None
    if isinstance(enabled, Variable):
        return enabled.text.lower() in ("false", "0")
    return enabled is False


def _listed(apps: object) -> list[str]:
    if isinstance(apps, Variable):
        # With commas or as JSON. No module's name has a bracket or a quote.
        return split_list(re.sub(r'[\[\]"]', "", apps.text))
    if isinstance(apps, list | tuple) and all(isinstance(name, str) for name in apps):
        return list(apps)
    raise ConfigError('Wrong value for apps: write a list of modules, such as ["shop"].')


def _import_app(module: str) -> App:
    app = getattr(import_named(module, "app"), "app", None)
    if not isinstance(app, App):
        raise ConfigError(f"apps names the module {module}, which does not define app = App(...).")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", app.name):
        raise ConfigError(
            f"The app in {module} cannot be named {app.name!r}. Its name is also its schema's, "
            "so use up to 63 small letters, digits and underscores, with a letter first."
        )
    return app
