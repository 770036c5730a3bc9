"""Connections, named queries and migrations."""

from postbox.database.connections import (
    UNREACHABLE,
    Connection,
    Database,
    Pool,
    connect,
    create_pool,
)
from postbox.database.errors import DatabaseSetupError, SchemaTooNew
from postbox.database.migrations import migrate, pending_migrations, schema_name
from postbox.database.queries import Queries
from postbox.database.text import clean_text, to_json

__all__ = [
    "UNREACHABLE",
    "Connection",
    "Database",
    "DatabaseSetupError",
    "Pool",
    "Queries",
    "SchemaTooNew",
    "clean_text",
    "connect",
    "create_pool",
    "migrate",
    "pending_migrations",
    "schema_name",
    "to_json",
]
