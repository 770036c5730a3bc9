"""Brings a schema up to date from a folder of SQL files.

`migrations/NNNN_*.sql` run once each, in order. `functions/*.sql` use `create or replace`, and run
again whenever they or the tables changed. A release leaves alone a schema with migrations that it
does not know, so a release that changes functions also adds a migration. One whose first line is
`-- breaking` does not begin while a worker is alive, and locks earlier releases out.
"""

import asyncio
import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import asyncpg

from postbox.database.connections import Connection, Database
from postbox.database.errors import DatabaseSetupError, SchemaTooNew
from postbox.database.functions import has_newer_functions, replace_functions
from postbox.database.installations import marked, real_name
from postbox.database.queries import Queries

sql = Queries(__file__)
log = logging.getLogger(__name__)
FUNCTIONS = "functions"
LOCK_TIMEOUT = "100ms"  # others queue behind a statement that waits for a lock
RETRY_AFTER = 1  # seconds


class Step(NamedTuple):
    name: str
    script: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.script.encode()).hexdigest()

    @property
    def is_breaking(self) -> bool:
        return self.script.startswith("-- breaking")


class Reader(Protocol):
    async def fetch(self, query: str, /, *args: Any) -> list[asyncpg.Record]: ...


class KnownMigrations:
    """Read once, since an upgrade may replace the files under a running process."""

    def __init__(self, folders: Mapping[str, Path | str]) -> None:
        self._names = {
            schema: {file.stem for file in Path(folder, "migrations").glob("*.sql")}
            for schema, folder in folders.items()
        }

    async def refuse_newer_schema(self, db: Reader) -> None:
        """Raises SchemaTooNew if a later release has applied a breaking migration."""
        for written, names in self._names.items():
            schema = await schema_name(db, written)
            _refuse_unknown(schema, await _applied(db, schema), names)


async def schema_name(db: Reader, written: str) -> str:
    """What the installation behind `db` calls a schema, for a name outside of SQL's text."""
    ((installation, is_keyword),) = await db.fetch(sql.installation)
    if is_keyword:
        raise DatabaseSetupError(f"schema cannot be {installation!r}: that is a keyword of SQL")
    return real_name(written, installation)


async def migrate(connection: Connection, schema: str, folder: Path | str) -> list[str]:
    """Create `schema` and apply what it lacks, all or nothing. Returns the steps that ran."""
    if not await pending_migrations(connection, schema, folder):
        return []
    schema = await schema_name(connection, schema)
    reported = None
    while True:
        try:
            return await _try_migrating(connection, schema, folder)
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            holders = await connection.fetchval(sql.lock_holders, schema, LOCK_TIMEOUT)
        if holders != reported:
            log.warning("The migration of schema %s waits for %s", schema, holders)
            reported = holders
        await asyncio.sleep(RETRY_AFTER)


async def pending_migrations(db: Database, schema: str, folder: Path | str) -> list[Step]:
    """The steps that `migrate` would run. Raises SchemaTooNew if this release cannot use it."""
    schema = await schema_name(db, schema)
    applied = await _applied(db, schema)
    migrations = _read(Path(folder, "migrations"))
    known = {step.name for step in migrations}
    _refuse_unknown(schema, applied, known)
    if applied.keys() - known - {FUNCTIONS} or await has_newer_functions(db, schema):
        return []

    steps = [step for step in migrations if step.name not in applied]
    scripts = [step.script for step in _read(Path(folder, FUNCTIONS))]
    functions = Step(FUNCTIONS, "\n;\n".join(scripts))
    is_current = FUNCTIONS in applied and applied[FUNCTIONS]["digest"] == functions.digest
    if scripts and (steps or not is_current):
        steps.append(functions)
    return steps


async def _try_migrating(connection: Connection, schema: str, folder: Path | str) -> list[str]:
    isolation: Any = None if connection.is_in_transaction() else "read_committed"
    async with connection.transaction(isolation=isolation):
        await connection.execute(sql.lift_timeouts)
        await connection.execute(sql.lock)
        await connection.execute(sql.set_lock_timeout, LOCK_TIMEOUT)
        steps = await pending_migrations(connection, schema, folder)  # another may have been first
        breaking = [step.name for step in steps if step.is_breaking]
        if breaking and await _applied(connection, schema):
            await _refuse_live_workers(connection, f"{schema}/{breaking[0]}")
        await _create_ledger(connection, schema)
        for step in steps:
            # asyncpg cannot run a script that holds only comments.
            script = marked(f"{step.script}\n;select", Path(folder))
            if step.name == FUNCTIONS:
                await replace_functions(connection, schema, script)
            else:
                await connection.execute(script)
            record = sql.record.format(schema=schema)
            await connection.execute(record, step.name, step.digest, step.is_breaking)
        await _keep_users_tables_out(connection, schema)
    return [step.name for step in steps]


async def _applied(db: Reader, schema: str) -> dict[str, asyncpg.Record]:
    (presence,) = await db.fetch(sql.presence, schema)
    rows = await db.fetch(sql.applied.format(schema=schema)) if presence["has_ledger"] else []
    return {row["name"]: row for row in rows}


def _refuse_unknown(schema: str, applied: dict[str, asyncpg.Record], known: set[str]) -> None:
    for name in sorted(applied.keys() - known):
        if applied[name]["breaking"]:
            raise SchemaTooNew(
                f"Schema {schema} is too new for this release (it has {name}). Upgrade Postbox."
            )


async def _refuse_live_workers(connection: Connection, migration: str) -> None:
    if not await connection.fetchval(sql.has_processes):
        return
    workers = await connection.fetchval(sql.live_workers)
    if not workers:
        # Only now, so that a refusal disturbs nobody. No worker can register until the commit.
        await connection.execute(sql.lock_processes)
        workers = await connection.fetchval(sql.live_workers)
    if workers:
        raise DatabaseSetupError(
            f"Migration {migration} would break the workers that are running: {workers}. "
            "Stop them, and migrate again. One that was killed counts until its lease runs out."
        )


async def _keep_users_tables_out(connection: Connection, schema: str) -> None:
    """A role's tables go to the schema of its own name, once there is one."""
    for role, path in await connection.fetch(sql.path_with_own_schema_last, schema):
        await connection.execute(sql.set_search_path.format(role=role, path=path))
        log.warning(
            "The role's search_path is now %s, so that its own tables stay out of schema %s",
            path,
            schema,
        )


async def _create_ledger(connection: Connection, schema: str) -> None:
    # Not "if not exists": that needs the right to create schemas, even if this one is there.
    (presence,) = await connection.fetch(sql.presence, schema)
    if not presence["has_schema"]:
        await connection.execute(sql.create_schema.format(schema=schema))
    if not presence["has_ledger"]:
        await connection.execute(sql.create_ledger.format(schema=schema))


def _read(folder: Path) -> list[Step]:
    return [
        Step(file.stem, file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.sql"))
    ]
