"""The first contact with a database, where a failure is most likely a mistake in its URL."""

from urllib.parse import urlsplit

import asyncpg

from postbox.database.connections import Connection, connect
from postbox.database.errors import DatabaseSetupError
from postbox.database.programs import OLDEST_VERSION


async def reach(url: str) -> "asyncpg.Connection[asyncpg.Record]":
    """Connect, or say in one line what is wrong."""
    try:
        connection = await connect(url)
    except (ValueError, OverflowError):
        # Not the parser's words: they may quote a piece of the password.
        raise DatabaseSetupError(
            "The database URL is malformed. It should look like postgresql://user:password@host:5432/database, "
            "with any @ : / ? # or % in the password percent-encoded."
        ) from None
    except (
        OSError,
        asyncpg.PostgresError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error) or "no answer in time"
        raise DatabaseSetupError(
            f"Cannot reach the database at {place_of(url)}: {cause}"
        ) from error
    if fault := _unfit(connection):
        await connection.close()
        raise DatabaseSetupError(f"The database at {place_of(url)} {fault}.")
    return connection


def place_of(url: str) -> str:
    """The host, port and name, without credentials."""
    parts = urlsplit(f"//{url.rpartition('@')[2].split('://')[-1]}")
    return (parts.netloc or "the local socket") + parts.path


def _unfit(connection: Connection) -> str | None:
    if (version := connection.get_server_version().major) < OLDEST_VERSION:
        return f"runs PostgreSQL {version}, and Postbox needs {OLDEST_VERSION} or later"
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        return f"has the encoding {encoding}. Create one with `createdb --encoding UTF8 --template template0`"
    return None
