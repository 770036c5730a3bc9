"""Replaces a schema's functions and views with this release's, and drops those that it lacks.

The table `functions` lists the names that are Postbox's, so that a user's own are never dropped.
"""

import re
from importlib.metadata import version
from pathlib import Path

import asyncpg

from postbox.database.connections import Connection, Database
from postbox.database.errors import DatabaseSetupError
from postbox.database.queries import Queries

sql = Queries(__file__)
_DEFINITION = re.compile(r"^create or replace (?:function|view) \w+\.(\w+)", re.MULTILINE)
_FIRST_RELEASE = Path(__file__).with_name("functions_0.1.0.txt")  # which kept no such table


def this_release() -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version("postbox"))[:3]]


async def has_newer_functions(db: Database, schema: str) -> bool:
    if not await db.fetchval(sql.has_list, schema):
        return False
    return bool(await db.fetchval(sql.any_newer.format(schema=schema), this_release()))


async def replace_functions(connection: Connection, schema: str, script: str) -> None:
    """Call this in a transaction. A function whose signature stays is replaced in place."""
    names = sorted(set(_DEFINITION.findall(script)))
    former_names = await _former_names(connection, schema)
    before = await connection.fetch(sql.installed, schema, names + former_names)
    wanted = await _signatures_in(script, connection, schema, names, before) if before else set()
    outdated = [function["oid"] for function in before if function["signature"] not in wanted]

    # These statements are written while the outdated functions still have their names.
    dependents = await connection.fetch(
        sql.define_dependents, outdated, schema, names + former_names
    )
    await _run_each(connection, sql.rename_aside, outdated)
    await connection.execute(script)
    await _run_each(connection, sql.copy_grants, outdated, [function["oid"] for function in before])
    try:
        for (definition,) in dependents:
            await connection.execute(definition)
        await _run_each(connection, sql.drop_views, schema, sorted(set(former_names) - set(names)))
        await _run_each(connection, sql.drop_functions, outdated)
    except asyncpg.DependentObjectsStillExistError as error:
        raise _in_the_way(error.detail) from error
    except asyncpg.SyntaxOrAccessError as error:
        raise _in_the_way(error) from error

    await connection.execute(sql.clear_list.format(schema=schema))
    await connection.execute(sql.fill_list.format(schema=schema), names, this_release())


async def _former_names(connection: Connection, schema: str) -> list[str]:
    if await connection.fetchval(sql.has_list, schema):
        return [name for (name,) in await connection.fetch(sql.listed.format(schema=schema))]
    await connection.execute(sql.create_list.format(schema=schema))
    listed = _FIRST_RELEASE.read_text(encoding="utf-8").split()
    return [name.removeprefix(f"{schema}.") for name in listed if name.startswith(f"{schema}.")]


async def _signatures_in(
    script: str, connection: Connection, schema: str, names: list[str], before: list[asyncpg.Record]
) -> set[str]:
    """Runs the script and undoes it, since only PostgreSQL can say what it defines."""
    trial = connection.transaction()
    await trial.start()
    try:
        await _run_each(connection, sql.rename_aside, [function["oid"] for function in before])
        await connection.execute(script)
        defined = await connection.fetch(sql.installed, schema, names)
    finally:
        await trial.rollback()
    return {function["signature"] for function in defined}


async def _run_each(connection: Connection, query: str, *arguments: object) -> None:
    """Runs the statements that a query writes."""
    for (statement,) in await connection.fetch(query, *arguments):
        await connection.execute(statement)


def _in_the_way(cause: object) -> DatabaseSetupError:
    return DatabaseSetupError(
        f"An object of yours uses a function or view that this release changes: {cause}. "
        "Drop it, migrate, and create it again."
    )
