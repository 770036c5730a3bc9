"""Brings a schema up to date from a folder of SQL files.

`migrations/NNNN_*.sql` run once each, in order. `functions/*.sql` use `create or replace`, and run again whenever they
or the tables changed. A release leaves alone a schema with migrations that it does not know, so a release that changes
functions also adds a migration. One whose first line is `-- breaking` locks earlier releases out.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple

from postbox.database.connections import Connection, Database
from postbox.database.errors import SchemaTooNew
from postbox.database.queries import Queries

sql = Queries(__file__)
FUNCTIONS = "functions"


class Step(NamedTuple):
    name: str
    script: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.script.encode()).hexdigest()


async def migrate(connection: Connection, schema: str, folder: Path | str) -> list[str]:
    """Create `schema` and apply what it lacks, all or nothing. Returns the names of the steps that ran."""
    if not await pending_migrations(connection, schema, folder):
        return []
    async with connection.transaction(
        isolation=None if connection.is_in_transaction() else "read_committed"
    ):
        await connection.execute(sql.lock)
        await _create_ledger(connection, schema)
        steps = await pending_migrations(
            connection, schema, folder
        )  # another host may have been first
        for step in steps:
            # asyncpg cannot run a script that holds only comments.
            await connection.execute(f"{step.script}\n;select")
            breaking = step.script.startswith("-- breaking")
            await connection.execute(
                sql.record.format(schema=schema), step.name, step.digest, breaking
            )
    return [step.name for step in steps]


async def pending_migrations(db: Database, schema: str, folder: Path | str) -> list[Step]:
    """The steps that `migrate` would run. Raises SchemaTooNew if this release cannot use the schema."""
    (presence,) = await db.fetch(sql.presence, schema)
    rows = await db.fetch(sql.applied.format(schema=schema)) if presence["has_ledger"] else []
    applied = {row["name"]: row for row in rows}
    migrations = _read(Path(folder, "migrations"))

    unknown = sorted(applied.keys() - {step.name for step in migrations} - {FUNCTIONS})
    if breaking := [name for name in unknown if applied[name]["breaking"]]:
        raise SchemaTooNew(
            f"Schema {schema} is too new for this release (it has {breaking[0]}). Upgrade Postbox."
        )
    if unknown:
        return []

    steps = [step for step in migrations if step.name not in applied]
    functions = Step(
        FUNCTIONS, "\n;\n".join(step.script for step in _read(Path(folder, FUNCTIONS)))
    )
    if functions.script and (
        steps or FUNCTIONS not in applied or applied[FUNCTIONS]["digest"] != functions.digest
    ):
        steps.append(functions)
    return steps


async def _create_ledger(connection: Connection, schema: str) -> None:
    # Not "if not exists": that needs the right to create schemas even when an administrator has made this one.
    (presence,) = await connection.fetch(sql.presence, schema)
    if not presence["has_schema"]:
        await connection.execute(sql.create_schema.format(schema=schema))
    if not presence["has_ledger"]:
        await connection.execute(sql.create_ledger.format(schema=schema))


def _read(folder: Path) -> list[Step]:
    return [
        Step(file.stem, file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.sql"))
    ]
