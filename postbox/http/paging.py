"""Lists, a page at a time.

A cursor holds the last item's sort key, so the last page costs as little as the first.
"""

from base64 import b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar, overload

import msgspec
from asyncpg import Record
from msgspec.inspect import AnyType, CollectionType, DictType, StructType

from postbox.database import clean_text
from postbox.http.problems import Problem
from postbox.http.struct_fields import fields_of

T = TypeVar("T")


class Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next: Annotated[
        str | None, msgspec.Meta(description="The cursor of the next page, if there is one.")
    ] = None


class PageQuery(msgspec.Struct, kw_only=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, msgspec.Meta(description="`next` of the page before.")] = None

    @overload
    def after(self, kind: type[T]) -> T | None: ...
    @overload
    def after(self, kind: Any) -> Any: ...
    def after(self, kind: Any) -> Any:
        """The sort key that the cursor holds, or None on the first page."""
        if not self.cursor:
            return None
        try:
            key = msgspec.json.decode(
                b64decode(self.cursor + "=" * (-len(self.cursor) % 4), b"-_", True), type=kind
            )
            if _fits_postgres(key):
                return key
        except (ValueError, msgspec.DecodeError, RecursionError):
            pass
        raise Problem(400, "cursor is not one that this list gave out.")


def page(items: Sequence[T], query: PageQuery, key: Callable[[T], object]) -> Page[T]:
    """A page of `items`, which were fetched with `query.limit + 1` to see if another follows."""
    shown = list(items[: query.limit])
    if len(items) <= query.limit:
        return Page(shown)
    return Page(shown, cursor_for(key(shown[-1])))


def page_of(whole: Sequence[T], query: PageQuery) -> Page[T]:
    """A page of a short list that is read whole, such as the queues."""
    start = query.after(Annotated[int, msgspec.Meta(ge=0)]) or 0
    return page(whole[start : start + query.limit + 1], query, key=lambda _: start + query.limit)


def cursor_for(key: object) -> str:
    return urlsafe_b64encode(msgspec.json.encode(key)).decode().rstrip("=")


def from_rows(rows: Iterable[Record | Mapping[str, Any]], kind: Callable[..., T]) -> list[T]:
    """Rows as structs.

    JSON columns arrive as text, and are decoded for fields that cannot be text.
    """
    fields = fields_of(kind, DictType, CollectionType, StructType, AnyType)
    structured = [name for name, is_structured in fields.items() if is_structured]
    items: list[T] = []
    for row in rows:
        values = dict(row.items())
        for name in structured:
            if isinstance(values.get(name), str):
                values[name] = msgspec.json.decode(values[name])
        items.append(msgspec.convert(values, kind, strict=False))
    return items


def _fits_postgres(key: object) -> bool:
    if isinstance(key, tuple | list):
        return all(map(_fits_postgres, key))
    if isinstance(key, int):
        return -(2**63) <= key < 2**63
    return not isinstance(key, str) or clean_text(key) == key
