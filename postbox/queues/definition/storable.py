"""The types that jobs can store: all that msgspec knows, and pydantic's models.

msgspec calls these hooks only for a type that it does not know. Pydantic is never imported.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import msgspec.inspect

from postbox.queues.errors import DefinitionError

_JSON_TYPES = (dict, list, str, int, float, bool)


def is_model(cls: object) -> bool:
    """Whether a class is a pydantic model."""
    return isinstance(cls, type) and hasattr(cls, "model_validate_json")


def encode_other(value: Any) -> Any:
    """msgspec's `enc_hook`."""
    if isinstance(value, str):  # a subclass, such as a template that Django has rendered
        return str.__str__(value)
    if is_model(type(value)):
        # By field name, since a model may write one alias and read another.
        return value.model_dump(mode="json", by_alias=False, round_trip=True)
    raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")


def decode_other(cls: Any, stored: Any) -> Any:
    """msgspec's `dec_hook`. A model is read from JSON text, which a strict one insists on."""
    if not is_model(cls):
        return stored
    try:
        return cls.model_validate_json(msgspec.json.encode(stored), by_name=True)
    except ValueError as error:
        raise ValueError(_without_values(cls, error)) from None


def refuse_unstorable_fields(cls: type[msgspec.Struct]) -> None:
    """Raises DefinitionError for an argument whose type could never be read back."""
    try:
        fields = msgspec.structs.fields(cls)
        for field in fields:
            _refuse_unstorable(field.type, f"{cls.__name__}.{field.name}")
    except NameError:  # it names a class that is defined later, so its first dispatch checks it
        return


def _refuse_unstorable(annotation: Any, field: str) -> None:
    try:
        msgspec.json.Decoder(annotation)
        described = msgspec.inspect.type_info(annotation)
    except TypeError as error:
        raise DefinitionError(f"{field} cannot be stored: {error}") from None
    for cls in _unknown_classes(described, set()):
        if not is_model(cls) and not _admits_json(cls):
            raise DefinitionError(
                f"{field} cannot be stored, since JSON has no form for a {cls.__name__}. "
                "Pass an id, a dataclass or a pydantic model."
            )


def _unknown_classes(described: Any, seen: set[int]) -> Iterator[type]:
    if id(described) in seen:  # a type may hold itself
        return
    seen.add(id(described))
    if isinstance(described, msgspec.inspect.CustomType):
        yield described.cls
    elif isinstance(described, tuple):
        for part in described:
            yield from _unknown_classes(part, seen)
    elif isinstance(described, msgspec.inspect.Field):
        yield from _unknown_classes(described.type, seen)
    elif isinstance(described, msgspec.inspect.Type):
        for part in msgspec.structs.astuple(described):
            yield from _unknown_classes(part, seen)


def _admits_json(cls: type) -> bool:
    """Whether plain JSON values are instances of it, as they are of `object`."""
    try:
        return any(isinstance(json_type(), cls) for json_type in _JSON_TYPES)
    except TypeError:  # a protocol that cannot be checked
        return False


def _without_values(cls: type, error: Any) -> str:
    """Pydantic's own message quotes the input, which may be secret."""
    faults = [
        f"{'.'.join([cls.__name__, *map(str, fault['loc'])])}: {fault['msg']}"
        for fault in error.errors()
    ]
    return "; ".join(faults)
