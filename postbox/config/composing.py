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
    tables: dict[str, type[Section]] = {}
    extensions: dict[str, dict[App, type[Section]]] = {}
    for app in apps:
        for name, given in app.settings.items():
            table = _checked(resolve(given, "table"), name, app)
            extended = own[name].table if name in own else None
            if extended and issubclass(table, extended):
                extensions.setdefault(name, {})[app] = table
                continue
            if name in own:
                owners.add(f"[{name}]", "Postbox")
            owners.add(f"[{name}]", app)
            tables[name] = table
    for name, by_app in extensions.items():
        tables[name] = _joined(name, own[name].type, by_app)
    fields = [(name, table, msgspec.field(default_factory=table)) for name, table in tables.items()]
    composed = msgspec.defstruct(
        "Settings", fields, bases=(Settings,), namespace={"installed": apps}
    )
    assert issubclass(composed, Settings)
    return composed


def without_built_in(settings: Settings) -> Settings:
    """The same settings, as if the built-in apps were off."""
    plain = settings_type(tuple(app for app in settings.installed if app.name not in BUILT_IN))
    return plain(**{name: getattr(settings, name) for name in keys_of(plain)})


def _joined(name: str, base: type[Section], by_app: dict[App, type[Section]]) -> type[Section]:
    """One of Postbox's tables, with the keys and checks that each app's subclass adds.

    A struct cannot inherit fields from two classes, so those of later apps are copied.
    """
    owners = Owners("setting")
    for key in keys_of(base):
        owners.add(f"{name}.{key}", "Postbox")
    for app, table in by_app.items():
        for key, definition in keys_of(table).items():
            if definition != keys_of(base).get(key):
                owners.add(f"{name}.{key}", app)

    first, *later = by_app.values()
    if not later:
        return first

    def check(joined: Section) -> None:
        for table in by_app.values():
            table(**{key: getattr(joined, key) for key in keys_of(table)})

    fields = [
        (field.name, field.type, _default_of(field))
        for table in later
        for field in msgspec.structs.fields(table)
        if field.name not in keys_of(base)
    ]
    joined = msgspec.defstruct(
        base.__name__, fields, bases=(first,), namespace={"__post_init__": check}
    )
    assert issubclass(joined, Section)
    return joined


def _default_of(field: msgspec.structs.FieldInfo) -> object:
    if field.default_factory is msgspec.NODEFAULT:
        return field.default
    return msgspec.field(default_factory=field.default_factory)


def _checked(table: object, name: str, app: App) -> type[Section]:
    if not (isinstance(table, type) and issubclass(table, Section)):
        raise ConfigError(f"The table [{name}] of {app} must be a subclass of Section.")
    for field in msgspec.structs.fields(table):
        if field.required:
            raise ConfigError(f"The setting {name}.{field.name} of {app} needs a default.")
    return table
