"""What a step returned or raised, as JSON from which it comes back with its types.

A value that JSON has no type for is written as `{"$": its class, "value": its contents}`. Reading
builds only the kinds of classes that are named here.
"""

from __future__ import annotations

import dataclasses
import inspect
import pkgutil
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from postbox.queues.dispatch.arguments import encode_json
from postbox.queues.running.tracebacks import escaped, message_of

TAG = "$"
_PLAIN = frozenset({type(None), bool, int, float, str})
_COLLECTIONS = (tuple, set, frozenset)


def _write_datetime(moment: datetime) -> str:
    zone = f" {moment.tzinfo.key}" if isinstance(moment.tzinfo, ZoneInfo) else ""
    return moment.isoformat() + zone


def _read_datetime(text: str) -> datetime:
    stamp, _, zone = text.partition(" ")
    moment = datetime.fromisoformat(stamp)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


# How each is written as text, and read from it.
_SCALARS: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    date: (date.isoformat, date.fromisoformat),
    datetime: (_write_datetime, _read_datetime),
    Decimal: (str, Decimal),
    PosixPath: (str, PosixPath),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (msgspec.to_builtins, lambda text: msgspec.convert(text, timedelta)),
    UUID: (str, UUID),
}


def encode(value: object) -> str:
    """Raises ValueError for what would not come back the same."""
    try:
        return encode_json(_pack(value), "the result").decode()
    except RecursionError:
        raise ValueError("the result is nested too deeply, or holds itself") from None


def encode_error(error: Exception) -> str:
    """Parts that cannot be stored are left out."""
    try:
        return encode(error)
    except ValueError:  # together they are too large, or hold the error itself
        return encode(_rebuilt_error(type(error), escaped(message_of(error)), [], {}))


def decode(text: str) -> Any:
    return _unpack(msgspec.json.decode(text))


def masked(text: str, mask: Callable[[Any], Any]) -> str:
    """`mask` gets each text and number, but no class's name."""

    def walk(packed: Any) -> Any:
        if isinstance(packed, dict):
            return {key: item if key == TAG else walk(item) for key, item in packed.items()}
        return list(map(walk, packed)) if isinstance(packed, list) else mask(packed)

    return msgspec.json.encode(walk(msgspec.json.decode(text))).decode()


def without_types(packed: Any) -> Any:
    """Stored JSON as people read it. No class is needed for that."""
    if isinstance(packed, list):
        return list(map(without_types, packed))
    if not isinstance(packed, dict):
        return packed
    if TAG in packed:
        return without_types(packed["value"])
    return {key: without_types(item) for key, item in packed.items()}


def _pack(value: Any) -> Any:
    cls = type(value)
    if cls in _PLAIN:
        return value
    if cls is list:
        return list(map(_pack, value))
    if cls is dict and TAG not in value and all(type(key) is str for key in value):
        return {key: _pack(item) for key, item in value.items()}
    if isinstance(value, UUID):  # asyncpg has a subclass of its own
        cls = UUID
    if isinstance(value, Exception):
        return {TAG: _name_of(_findable_base(cls)), "value": _pack_error(value)}
    contents = _pack(_contents_of(value, cls))
    if not _is_findable(cls):
        raise ValueError(f"the class {cls.__qualname__} cannot be found again by its name")
    return {TAG: _name_of(cls), "value": contents}


def _contents_of(value: Any, cls: type) -> Any:
    if cls in _SCALARS:
        return _SCALARS[cls][0](value)
    if cls is dict:
        return [list(pair) for pair in value.items()]
    if cls in _COLLECTIONS:
        return list(value)
    if isinstance(value, Enum):
        return value.value
    fields = _fields_of(cls)
    if fields is None:
        raise ValueError(f"the result holds a {cls.__name__}, which has no form in JSON")
    return {field: getattr(value, field) for field in fields}


def _fields_of(cls: Any) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, msgspec.Struct):
        return list(cls.__struct_fields__)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return list(cls._fields)
    return list(cls.model_fields) if hasattr(cls, "model_construct") else None  # pydantic


def _pack_error(error: Exception) -> dict[str, Any]:
    def packed_or_none(part: Any) -> Any:
        with suppress(ValueError, TypeError, AttributeError):
            packed = _pack(part)
            encode_json(packed, "the error")
            return packed
        return None

    members = inspect.getmembers(type(error), inspect.ismemberdescriptor)  # such as errno
    attributes = {name: getattr(error, name, None) for name, _ in members} | vars(error)
    return {
        "message": packed_or_none(message_of(error)),
        "args": list(map(packed_or_none, error.args)),
        "attributes": {
            name: packed_or_none(part)
            for name, part in attributes.items()
            if not name.startswith("__") and (part is not None or name in vars(error))
        },
    }


def _unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return list(map(_unpack, packed))
    if not isinstance(packed, dict):
        return packed
    if TAG not in packed:
        return {key: _unpack(item) for key, item in packed.items()}
    return _build(_find_class(packed[TAG]), _unpack(packed["value"]))


def _build(cls: Any, contents: Any) -> Any:
    if cls in _SCALARS:
        return _SCALARS[cls][1](contents)
    if cls is dict or cls in _COLLECTIONS or issubclass(cls, Enum):
        return cls(contents)
    if issubclass(cls, Exception):
        return _rebuilt_error(cls, **contents)
    fields = _fields_of(cls)
    if fields is None:
        raise TypeError(f"{cls.__qualname__} is no class that a step can return")
    known = {field: contents[field] for field in fields if field in contents}
    if dataclasses.is_dataclass(cls):
        return _rebuilt_dataclass(cls, known)
    return getattr(cls, "model_construct", cls)(**known)


def _rebuilt_dataclass(cls: Any, known: dict[str, Any]) -> Any:
    """Without `__post_init__`, which has already had its effect on the stored fields."""
    value = cls.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in known:
            content = known[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            content = field.default_factory()
        elif field.default is not dataclasses.MISSING:
            content = field.default
        else:
            raise TypeError(f"{cls.__qualname__} has a new field {field.name} without a default")
        object.__setattr__(value, field.name, content)
    return value


def _rebuilt_error(
    cls: Any, message: str | None, args: list[Any], attributes: dict[str, Any]
) -> Exception:
    """Without `__init__`, whose parameters need not be the error's `args`."""

    def build(cls: Any) -> Exception:
        error: Exception = cls.__new__(cls, *args)
        error.args = tuple(args)
        for name, part in attributes.items():
            with suppress(AttributeError, TypeError):
                setattr(error, name, part)
        return error

    for base in [base for base in cls.__mro__ if issubclass(base, Exception)]:
        with suppress(TypeError, ValueError):  # an extension's class may allow neither step
            error = build(base)
            if message is None or message_of(error) == message:
                return error
            namespace = {"__str__": lambda _: message, "__module__": base.__module__}
            return build(type(base.__name__, (base,), namespace))
    return Exception(message)


def _name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _findable_base(cls: type) -> type:
    return next(filter(_is_findable, cls.__mro__))


def _is_findable(cls: type) -> bool:
    if "<locals>" in cls.__qualname__:
        return True
    try:
        return _find_class(_name_of(cls)) is cls
    except (ImportError, AttributeError, ValueError):
        return False


def _find_class(name: str) -> Any:
    """A class that a function defines cannot be imported, so the newest of that name is taken."""
    if "<locals>" not in name:
        return pkgutil.resolve_name(name.replace("__mp_main__:", "__main__:"))
    qualified = name.partition(":")[2]
    found = [cls for cls in _classes() if cls.__qualname__ == qualified and _name_of(cls) == name]
    if not found:
        raise ImportError(f"the class {name} is not defined")
    return found[-1]


def _classes(base: type = object) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(base)
    for cls in subclasses:
        if cls.__base__ is base:
            yield cls
            yield from _classes(cls)
