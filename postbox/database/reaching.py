"""The first contact with a database, where a failure is most likely a mistake in its URL."""

import asyncpg

from postbox.database.connections import Connection, connect
from postbox.database.errors import DatabaseSetupError
from postbox.database.hosts import cause_of
from postbox.database.programs import OLDEST_VERSION
from postbox.database.urls import parse_url


async def reach(url: str) -> "asyncpg.Connection[asyncpg.Record]":
    """Connect, or say in one line what is wrong."""
    place = place_of(url)
    try:
        connection = await connect(url)
    except (
        OSError,
        asyncpg.PostgresError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
    ) as error:
        raise DatabaseSetupError(
            f"Cannot reach the database at {place}: {cause_of(error)}"
        ) from error
    if fault := _unfit(connection):
        await connection.close()
        raise DatabaseSetupError(f"The database at {place} {fault}.")
    return connection


async def server_version(url: str) -> int:
    connection = await reach(url)
    try:
        return connection.get_server_version().major
    finally:
        await connection.close()


def place_of(url: str) -> str:
    """The hosts, ports and name, without credentials."""
    hosts, options, _ = parse_url(url)
    return f"{','.join(map(str, hosts))}/{options.get('dbname', '')}".removesuffix("/")


def _unfit(connection: Connection) -> str | None:
    if (version := connection.get_server_version().major) < OLDEST_VERSION:
        return f"runs PostgreSQL {version}, and Postbox needs {OLDEST_VERSION} or later"
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        return (
            f"has the encoding {encoding}. "
            "Create one with `createdb --encoding UTF8 --template template0`"
        )
    return None
