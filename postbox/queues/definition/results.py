"""A job's result, as the type that its handler says it returns."""

from __future__ import annotations

import inspect
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar, get_type_hints

import msgspec

from postbox.queues.definition.storable import decode_other

Result = TypeVar("Result", covariant=True)


class AsyncHandler(Protocol[Result]):
    """For type checkers: a job with an `async def handle`."""

    def handle(self, ctx: Any, /) -> Coroutine[Any, Any, Result]: ...


class BlockingHandler(Protocol[Result]):
    """For type checkers: a job with a plain `def handle`."""

    def handle(self, ctx: Any, /) -> Result: ...


def typed_result(cls: Any, result: Any) -> Any:
    """Raises TypeError if the stored JSON is not what `cls.handle` is annotated to return."""
    decoder = msgspec.json.Decoder(_return_type(cls.handle), dec_hook=decode_other)
    try:
        return decoder.decode(msgspec.json.encode(result))
    except msgspec.ValidationError as error:
        raise TypeError(f"The result is not what {cls.__name__}.handle returns: {error}") from None


def _return_type(handler: Any) -> Any:
    """Resolves no other annotation, since that of `ctx` may be imported for type checkers only."""

    def returning() -> None: ...

    returning.__annotations__ = {"return": handler.__annotations__.get("return", Any)}
    return get_type_hints(returning, inspect.unwrap(handler).__globals__)["return"]
