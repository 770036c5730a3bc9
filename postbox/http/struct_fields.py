"""Questions about the fields of a Struct."""

from functools import cache
from typing import Any

from msgspec import inspect


@cache
def fields_of(struct: Any, *kinds: type[inspect.Type]) -> dict[str, bool]:
    """Each field's name on the wire, and whether it can hold one of `kinds`."""
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: _can_hold(field.type, kinds) for field in info.fields}


def _can_hold(field: inspect.Type, kinds: tuple[type[inspect.Type], ...]) -> bool:
    if isinstance(field, inspect.Metadata):
        return _can_hold(field.type, kinds)
    if isinstance(field, inspect.UnionType):
        return any(_can_hold(member, kinds) for member in field.types)
    return isinstance(field, kinds)
