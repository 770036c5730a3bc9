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
def run_on(connection: Any, statement: Statement) -> Any:
    """Gives the statement's one value: an array of ids, or a text."""
    params = {f"p{number}": value for number, value in enumerate(statement.params, 1)}
    if inspect.iscoroutinefunction(getattr(connection, "execute", None)):
        raise DispatchError(
            f"This {type(connection).__name__} is async. "
            "Give asyncpg's connections to Postbox, and use SQLAlchemy's through run_sync."
        )
    if hasattr(connection, "scalar"):
        return connection.scalar(_for_sqlalchemy(statement.query), params)
    if hasattr(connection, "cursor"):
        with connection.cursor() as cursor:
            cursor.execute(_for_dbapi(statement.query), params)
            return _value_in(cursor.fetchone())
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


def _value_in(row: Any) -> Any:
    """Read the value from a row, which may be a tuple, a dict, or the one column itself."""
    first = next(iter(row.values() if isinstance(row, Mapping) else row))
    return row if isinstance(row, str) or isinstance(first, int) else first
