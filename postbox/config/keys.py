"""The keys that a table of settings has, read from its type."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

import msgspec

from postbox.config.section import Section


class Key(NamedTuple):
    name: str
    type: Any
    default: Any

    @property
    def table(self) -> type[Section] | None:
        """The type of a table such as [http]."""
        return self.type if isinstance(self.type, type) and issubclass(self.type, Section) else None

    @property
    def named_tables(self) -> type[Section] | None:
        """The type of tables such as [queues.NAME]."""
        return (
            Key(self.name, get_args(self.type)[1], None).table
            if get_origin(self.type) is dict
            else None
        )

    @property
    def description(self) -> str:
        return next((meta.description for meta in reversed(self._metas) if meta.description), "")

    @property
    def secret(self) -> bool:
        return any((meta.extra or {}).get("secret") for meta in self._metas)

    @property
    def _metas(self) -> list[msgspec.Meta]:
        return [
            meta
            for meta in getattr(self.type, "__metadata__", ())
            if isinstance(meta, msgspec.Meta)
        ]


@cache
def keys_of(table: type[Section]) -> dict[str, Key]:
    return {
        field.name: Key(
            field.name,
            field.type,
            field.default
            if field.default_factory is msgspec.NODEFAULT
            else field.default_factory(),
        )
        for field in msgspec.structs.fields(table)
    }


def secrets_of(settings: Section) -> Iterator[str]:
    for key in keys_of(type(settings)).values():
        value = getattr(settings, key.name)
        if key.table:
            yield from secrets_of(value)
        elif key.named_tables:
            for table in value.values():
                yield from secrets_of(table)
        elif key.secret and value:
            yield value
