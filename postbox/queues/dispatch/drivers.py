"""Runs a dispatch's statement on the caller's connection, and so in the caller's transaction."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from postbox.queues.dispatch.statements import Statement
from postbox.queues.dispatch.storing import explaining_deadlocks
from postbox.queues.errors import DispatchError


@explaining_deadlocks()
def run_on(connection: Any, statement: Statement) -> list[int]:
    params = {f"p{number}": value for number, value in enumerate(statement.params, 1)}
    if inspect.iscoroutinefunction(getattr(connection, "execute", None)):
        raise DispatchError(
            f"This {type(connection).__name__} is async. "
            "Give asyncpg's connections to Postbox, and use SQLAlchemy's through run_sync."
        )
    if hasattr(connection, "scalar"):
        return list(connection.scalar(_for_sqlalchemy(statement.query), params))
    if hasattr(connection, "cursor"):
        with connection.cursor() as cursor:
            cursor.execute(_for_dbapi(statement.query), params)
            return _ids_in(cursor.fetchone())
    raise DispatchError(
        "connection must be a psycopg or Django connection, or a SQLAlchemy session or connection, "
        f"not a {type(connection).__name__}"
    )


@cache
def _for_sqlalchemy(query: str) -> Any:
    from sqlalchemy import text

    return text(re.sub(r"\$(\d+)", r"(:p\1)", query))


@cache
def _for_dbapi(query: str) -> str:
    return re.sub(r"\$(\d+)", r"(%(p\1)s)", query)


def _ids_in(row: Any) -> list[int]:
    """Read the ids from a row, which may be a tuple, a dict, or the one column itself."""
    first = next(iter(row.values() if isinstance(row, Mapping) else row))
    return list(row if isinstance(first, int) else first)
