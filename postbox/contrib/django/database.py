"""The project's default database, in which Postbox keeps its tables."""

import os
import sys
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections

from postbox.config.sources import Variable, read_values
from postbox.database.installations import DEFAULT_SCHEMA, renamed, with_schema

# What Django or psycopg reads from OPTIONS, and libpq does not know.
_NOT_FOR_LIBPQ = {
    "assume_role",
    "autocommit",
    "context",
    "cursor_factory",
    "isolation_level",
    "pool",
    "prepare_threshold",
    "row_factory",
    "server_side_binding",
}


def database_url() -> str:
    """The URL for a client of Postbox's. Once tests have begun, it is the test database's."""
    return with_schema(default_url(), project_schema())


def default_url() -> str:
    """The default database, as a URL."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        raise ImproperlyConfigured(
            f"Postbox needs PostgreSQL, and the default database is {connection.display_name}."
        )
    settings = connection.settings_dict
    options = settings["OPTIONS"]
    own = {
        "dbname": settings["NAME"],
        "user": settings["USER"],
        "password": settings["PASSWORD"],
        "host": settings["HOST"],
        "port": settings["PORT"],
        "role": options.get("assume_role"),
    }
    values = {
        name: value
        for source in (options, own)
        for name, value in source.items()
        if name not in _NOT_FOR_LIBPQ and value not in (None, "")
    }
    # The password stands where Postbox looks for one to mask.
    user = quote(values.pop("user", ""), safe="")
    password = quote(values.pop("password", ""), safe="")
    name = quote(values.pop("dbname", ""), safe="")
    login = f"{user}:{password}" if password else user
    return f"postgresql://{login}@/{name}?{urlencode(values, quote_via=quote)}"


@cache
def project_schema() -> str:
    """`database.schema`. No other setting is loaded, since a web process needs none."""
    schema: str | Variable = (
        read_values(None, os.environ).get("database", {}).get("schema", DEFAULT_SCHEMA)
    )
    return schema.text if isinstance(schema, Variable) else schema


def fetch(query: str, *params: object, alias: str = DEFAULT_DB_ALIAS) -> list[dict[str, Any]]:
    """The rows of a query on Django's connection."""
    with connections[alias].cursor() as cursor:
        cursor.execute(renamed(query, project_schema()), params or None)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def is_under_test() -> bool:
    """Django's test runner and pytest-django both make the outbox."""
    return hasattr(sys.modules.get("django.core.mail"), "outbox")


def sqlstate_of(error: BaseException) -> str | None:
    """The state in the error of psycopg 2 or 3 that caused Django's. Only a server gives one."""
    cause = error.__cause__
    return getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
