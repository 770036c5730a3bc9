"""Joins Postbox's own tables of settings and those of the apps into one type."""

from functools import cache

import msgspec

from postbox.app import App
from postbox.config.apps import BUILT_IN
from postbox.config.errors import ConfigError, Owners
from postbox.config.keys import keys_of
from postbox.config.modules import resolve
from postbox.config.section import Section
from postbox.config.settings import Settings


@cache
def settings_type(apps: tuple[App, ...]) -> type[Settings]:
    own = keys_of(Settings)
    owners = Owners("table of settings")
    fields = []
    for app in apps:
        for name, given in app.settings.items():
            table = _checked(resolve(given, "table"), name, app)
            extended = own[name].table if name in own else None
            if name in own and not (extended and issubclass(table, extended)):
                owners.add(f"[{name}]", "Postbox")
            owners.add(f"[{name}]", app)
            fields.append((name, table, msgspec.field(default_factory=table)))
    composed = msgspec.defstruct(
        "Settings", fields, bases=(Settings,), namespace={"installed": apps}
    )
    assert issubclass(composed, Settings)
    return composed


def without_built_in(settings: Settings) -> Settings:
    """The same settings, as if the built-in apps were off."""
    plain = settings_type(tuple(app for app in settings.installed if app.name not in BUILT_IN))
    return plain(**{name: getattr(settings, name) for name in keys_of(plain)})


def _checked(table: object, name: str, app: App) -> type[Section]:
    if not (isinstance(table, type) and issubclass(table, Section)):
        raise ConfigError(f"The table [{name}] of {app} must be a subclass of Section.")
    for field in msgspec.structs.fields(table):
        if field.required:
            raise ConfigError(f"The setting {name}.{field.name} of {app} needs a default.")
    return table
