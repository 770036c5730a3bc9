"""The database that the settings name: a server's URL, or the private one in the working folder."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import NamedTuple

from postbox import database
from postbox.config import ConfigError, Settings
from postbox.config.modules import PACKAGE
from postbox.database import Database, DatabaseSetupError
from postbox.database.installations import with_schema
from postbox.database.private import PrivateServer
from postbox.database.reaching import reach
from postbox.service.clashes import refuse_clashes

PRIVATE_FOLDER = Path(".postbox")
OWN_SCHEMAS = {
    "postbox": PACKAGE / "queues" / "sql",
    "access": PACKAGE / "access",
}


class Storage(NamedTuple):
    url: str
    server: PrivateServer | None
    applied: list[str]


@contextmanager
def locate_database(
    settings: Settings, *, create: bool = False, folder: Path = PRIVATE_FOLDER
) -> Iterator[tuple[str, PrivateServer | None]]:
    if settings.database.url:
        yield settings.database.url, None
        return
    if not settings.database.private:
        raise DatabaseSetupError(
            "Set DATABASE_URL or DATABASE_URL_FILE: no private database may be kept here."
        )
    server = PrivateServer(folder)
    if not create and not server.exists():
        raise DatabaseSetupError(
            "There is no database here. Set DATABASE_URL, "
            "or make a private one with `postbox migrate` or `serve`."
        )
    with server.running() as url:
        yield url, server


@asynccontextmanager
async def open_storage(
    settings: Settings, *, migrate: bool = False, folder: Path = PRIVATE_FOLDER
) -> AsyncIterator[Storage]:
    """A database that this release can use. Only with `migrate` is anything created or changed."""
    if migrate:
        refuse_clashes(settings)
    with locate_database(settings, create=migrate, folder=folder) as (url, server):
        url = with_schema(url, settings.database.schema)
        applied = []
        if migrate:
            applied = await migrate_database(url, settings)
        else:
            await _require_current(url, settings)
        yield Storage(url, server, applied)


async def migrate_database(url: str, settings: Settings) -> list[str]:
    """Brings every schema in use up to date, and returns the steps that ran."""
    connection = await reach(with_schema(url, settings.database.schema))
    try:
        return [
            f"{schema}/{step}"
            for schema, folder in schemas_in_use(settings).items()
            for step in await database.migrate(connection, schema, folder)
        ]
    finally:
        await connection.close()


async def _require_current(url: str, settings: Settings) -> None:
    connection = await reach(url)
    try:
        pending = await pending_steps(connection, settings)
    finally:
        await connection.close()
    if pending:
        raise DatabaseSetupError(f"The database lacks {pending[0]}. Run `postbox migrate`.")


async def pending_steps(db: Database, settings: Settings) -> list[str]:
    return [
        f"{schema}/{step.name}"
        for schema, source in schemas_in_use(settings).items()
        for step in await database.pending_migrations(db, schema, source)
    ]


def schemas_in_use(settings: Settings) -> dict[str, Path]:
    """Each schema with its folder, in the order in which they are migrated."""
    schemas = dict(OWN_SCHEMAS)
    for app in settings.installed:
        if app.migrations:
            schemas[app.name] = Path(app.migrations)
            if not Path(app.migrations, "migrations").is_dir():
                raise ConfigError(f"{app.migrations} has no folder migrations/, which {app} needs.")
    return schemas
