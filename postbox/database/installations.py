"""Keeps installations in one database apart, each under a schema name of its own.

Postbox's SQL is written for the schemas `postbox`, `access` and so on, and is marked as it is
loaded. A connection of the installation `crm` renames them to `crm`, `crm_access` and so on, in
marked statements only: users' own SQL and all parameters stay as they are. Channels and the keys of
advisory locks begin with `postbox`, and so are renamed too.

The name travels in the database's URL, and so reaches every connection and process.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from postbox.database.errors import DatabaseSetupError
from postbox.database.urls import SCHEMA_OPTION

DEFAULT_SCHEMA = "postbox"
_PACKAGE = Path(__file__).resolve().parents[1]
_MARK = "/* postbox */ "
_MAY_NAME_A_SCHEMA = re.compile(r"\w\.\S|postbox")
_IN_URL = re.compile(rf"[?&]{SCHEMA_OPTION}=(\w+)")


def check_schema(schema: str) -> None:
    """Raises DatabaseSetupError unless an installation can have this name."""
    if schema == DEFAULT_SCHEMA:
        return
    if not isinstance(schema, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", schema):
        raise DatabaseSetupError(
            "schema must have up to 40 small letters, digits and underscores, "
            f"and begin with a letter, unlike {schema!r}"
        )
    is_shared = schema in ("public", "information_schema") or schema.startswith("pg_")
    if is_shared or schema.rpartition("_")[2] in _own_schemas() - {DEFAULT_SCHEMA}:
        raise DatabaseSetupError(f"schema cannot be {schema!r}: that name is reserved")


def with_schema(url: str, schema: str) -> str:
    """The URL of the installation `schema` in that database."""
    check_schema(schema)
    named = schema_of(url)
    if named == schema:
        return url
    if named != DEFAULT_SCHEMA:
        raise DatabaseSetupError(f"The URL is that of the schema {named}, not of {schema}")
    return f"{url}{'&' if '?' in url else '?'}{SCHEMA_OPTION}={schema}"


def schema_of(url: str) -> str:
    found = _IN_URL.search(url)
    return found[1] if found else DEFAULT_SCHEMA


def marked(text: str, source: Path) -> str:
    """Marks SQL for renaming, if it comes from a file or folder of Postbox's own."""
    return _MARK + text if _is_own(source) and _MAY_NAME_A_SCHEMA.search(text) else text


def renamed(query: str, schema: str) -> str:
    """A statement as the installation `schema` runs it."""
    if schema == DEFAULT_SCHEMA or _MARK not in query:
        return query
    return _rename(query, schema)


def real_name(written: str, schema: str) -> str:
    """What the installation `schema` calls the schema that SQL names as `written`."""
    if schema == DEFAULT_SCHEMA or written not in _own_schemas():
        return written
    return schema if written == DEFAULT_SCHEMA else f"{schema}_{written}"


@cache
def renaming_class(base: Any, schema: str) -> Any:
    """A subclass of an asyncpg connection class, for one installation."""

    class Renaming(base):  # type: ignore[misc]
        __slots__ = ()

        async def execute(self, query: str, *args: Any, **options: Any) -> Any:
            return await super().execute(renamed(query, schema), *args, **options)

        def _get_statement(self, query: str, *args: Any, **options: Any) -> Any:
            """All other ways to run a statement come through here."""
            return super()._get_statement(renamed(query, schema), *args, **options)

    return Renaming


class Borrowed:
    """A caller's own asyncpg connection or pool, on which an installation runs its statements."""

    def __init__(self, db: Any, schema: str) -> None:
        self._db = db
        self._schema = schema

    async def execute(self, query: str, /, *args: Any) -> Any:
        return await self._db.execute(renamed(query, self._schema), *args)

    async def fetch(self, query: str, /, *args: Any) -> Any:
        return await self._db.fetch(renamed(query, self._schema), *args)

    async def fetchrow(self, query: str, /, *args: Any) -> Any:
        return await self._db.fetchrow(renamed(query, self._schema), *args)

    async def fetchval(self, query: str, /, *args: Any) -> Any:
        return await self._db.fetchval(renamed(query, self._schema), *args)


@cache
def _is_own(source: Path) -> bool:
    return source.resolve().is_relative_to(_PACKAGE)


@lru_cache(maxsize=2048)
def _rename(query: str, schema: str) -> str:
    return _names().sub(lambda found: real_name(found[0], schema), query.replace(_MARK, ""))


@cache
def _names() -> re.Pattern[str]:
    """A schema before a dot, or `postbox` as a channel or key, but not in a setting's name."""
    qualifier = rf"(?<![\w.])(?:{'|'.join(_own_schemas())})(?=\.)"
    return re.compile(rf"(?<!current_setting\(')(?:{qualifier}|(?:(?<=')|(?<=notify ))postbox\b)")


@cache
def _own_schemas() -> frozenset[str]:
    """Those in which Postbox's migrations make tables, with the built-in application's."""
    scripts = [file.read_text("utf-8") for file in _PACKAGE.glob("**/migrations/0001_*.sql")]
    return frozenset(re.findall(r"(?m)^create table (\w+)\.", "\n".join(scripts)))
