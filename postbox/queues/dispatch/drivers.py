"""Runs a dispatch's statement on the caller's connection, and so in the caller's transaction."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from postbox.database.installations import renamed
from postbox.queues.dispatch.statements import Statement
from postbox.queues.errors import DispatchConflict, DispatchError

DEADLOCK = "40P01"


class _ExplainingDeadlocks:
    """For any driver: Django and SQLAlchemy raise their own error from psycopg's.

    It is no generator, which would slow every dispatch.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        causes = (error, error.__cause__) if error else ()
        if DEADLOCK in [getattr(cause, "sqlstate", None) for cause in causes]:
            raise DispatchConflict(
                "Two open transactions each waited for a unique job of the other's, so PostgreSQL "
                "ended this one. Run it again. Jobs that one dispatch_many queues cannot deadlock."
            ) from error


async def store_on(connection: Any, statement: Statement, schema: str) -> Any:
    """As `run_on`, for asyncpg, async psycopg, and SQLAlchemy's async session or connection."""
    query = renamed(statement.query, schema)
    with _ExplainingDeadlocks():
        if hasattr(connection, "fetchval"):
            return await connection.fetchval(query, *statement.params)
        if _is_async(connection) and hasattr(connection, "scalar"):
            return await connection.scalar(_for_sqlalchemy(query), _named(statement))
        if _is_async(connection) and hasattr(connection, "cursor"):
            async with connection.cursor() as cursor:
                await cursor.execute(_for_dbapi(query), _named(statement))
                return _value_in(await cursor.fetchone())
    raise DispatchError(
        "connection must be asyncpg's, psycopg's async one, or SQLAlchemy's async session or "
        f"connection, not a {type(connection).__name__}. Give blocking ones to BlockingPostbox."
    )


def run_on(connection: Any, statement: Statement, schema: str) -> Any:
    """Gives the statement's one value: an array of ids, or a text."""
    query = renamed(statement.query, schema)
    params = _named(statement)
    if _is_async(connection):
        raise DispatchError(
            f"This {type(connection).__name__} is async. Give it to the async client, Postbox."
        )
    with _ExplainingDeadlocks():
        if hasattr(connection, "scalar"):
            return connection.scalar(_for_sqlalchemy(query), params)
        if hasattr(connection, "cursor"):
            with connection.cursor() as cursor:
                cursor.execute(_for_dbapi(query), params)
                return _value_in(cursor.fetchone())
    raise DispatchError(
        "connection must be a psycopg or Django connection, or a SQLAlchemy session or connection, "
        f"not a {type(connection).__name__}"
    )


def _is_async(connection: Any) -> bool:
    return hasattr(connection, "execute") and inspect.iscoroutinefunction(connection.execute)


def _named(statement: Statement) -> dict[str, Any]:
    return {f"p{number}": value for number, value in enumerate(statement.params, 1)}


@cache
def _for_sqlalchemy(query: str) -> Any:
    from sqlalchemy import text

    return text(re.sub(r"\$(\d+)", r"(:p\1)", query))


@cache
def _for_dbapi(query: str) -> str:
    return re.sub(r"\$(\d+)", r"(%(p\1)s)", query)


def _value_in(row: Any) -> Any:
    """Read the value from a row, which may be a tuple, a dict, or the one column itself."""
    first = next(iter(row.values() if isinstance(row, Mapping) else row))
    return row if isinstance(row, str) or isinstance(first, int) else first
