"""Checks of the database, and of the jobs that wait in it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from datetime import timedelta

from postbox.config import Settings
from postbox.database import Connection, DatabaseSetupError, Queries
from postbox.database.connections import is_pooled
from postbox.database.installations import real_name, with_schema
from postbox.database.reaching import place_of, reach
from postbox.monitoring.doctor.findings import Finding
from postbox.service.storage import locate_database, pending_steps, schemas_in_use

sql = Queries(__file__)
LONG_TRANSACTION = timedelta(minutes=5)


async def check_database(settings: Settings) -> AsyncIterator[Finding]:
    installation = settings.database.schema
    schemas = [real_name(written, installation) for written in schemas_in_use(settings)]
    async with AsyncExitStack() as stack:
        try:
            url, server = stack.enter_context(locate_database(settings))
            connection = await reach(with_schema(url, installation))
            stack.push_async_callback(connection.close)
            place = str(server.data) if server else place_of(url)
            async for finding in _check_server(connection, place, schemas):
                yield finding
            yield await _check_wake_ups(connection, settings.database.listen_url or url)
            yield await _check_transactions(connection)
            if pending := await pending_steps(connection, settings):
                yield Finding("schema", "error", f"it lacks {pending[0]}", "Run `postbox migrate`.")
                return
        except DatabaseSetupError as error:
            yield Finding(
                "database",
                "error",
                str(error),
                "Check DATABASE_URL, and that the server is running.",
            )
            return
        yield Finding("schema", "ok", "up to date")
        async for finding in _check_leftovers(connection, schemas):
            yield finding
        async for finding in _check_jobs(connection):
            yield finding


async def _check_server(
    connection: Connection, place: str, schemas: list[str]
) -> AsyncIterator[Finding]:
    (server,) = await connection.fetch(sql.server)
    if server["read_only"]:
        yield Finding(
            "database", "error", f"{place} is read-only", "Point DATABASE_URL at the primary."
        )
    else:
        yield Finding("database", "ok", f"PostgreSQL {server['version']} at {place}")
    for name in server["unsafe"]:
        yield Finding(
            "durability", "warning", f"{name} is off, so a crash can lose jobs", f"Set {name} = on."
        )
    if server["connected"] > 0.8 * server["connections"]:
        used = f"{server['connected']} of {server['connections']} are in use"
        yield Finding(
            "connections", "warning", used, "Raise max_connections, or lower database.pool_size."
        )
    if not server["autovacuum"]:
        yield Finding(
            "vacuum", "error", "autovacuum is off", "Set autovacuum = on and track_counts = on."
        )
    elif bloated := await connection.fetchrow(sql.bloated, schemas):
        dead = f"{bloated['name']} has {bloated['dead']:,} dead rows"
        yield Finding(
            "vacuum",
            "warning",
            dead,
            f"End any long transaction, then run: vacuum {bloated['name']}",
        )
    else:
        yield Finding("vacuum", "ok", "autovacuum keeps up")


async def _check_transactions(connection: Connection) -> Finding:
    if blocker := await connection.fetchrow(sql.vacuum_blockers, LONG_TRANSACTION):
        return Finding(
            "transactions",
            "warning",
            f"{blocker['detail']}, which blocks vacuum",
            blocker["remedy"],
        )
    return Finding("transactions", "ok", "none has been open for long")


async def _check_wake_ups(sender: Connection, url: str) -> Finding:
    listener = await reach(url)
    try:
        if await is_pooled(listener):
            slower = "LISTEN goes through a pooler, so new jobs wait for the next poll"
            return Finding(
                "wake-ups", "warning", slower, "Set database.listen_url to the server itself."
            )
        channel = f"postbox_doctor_{secrets.token_hex(8)}"
        heard = asyncio.Event()
        await listener.add_listener(channel, lambda *_: heard.set())
        await sender.execute("select pg_notify($1, '') where not pg_is_in_recovery()", channel)
        await asyncio.wait_for(heard.wait(), 2)
    except TimeoutError:
        return Finding(
            "wake-ups",
            "warning",
            "NOTIFY is not heard",
            "Point database.listen_url at the same database.",
        )
    finally:
        await listener.close()
    return Finding("wake-ups", "ok", "NOTIFY is heard")


async def _check_leftovers(connection: Connection, schemas: list[str]) -> AsyncIterator[Finding]:
    ahead = await connection.fetchval(sql.clock_ahead)
    if ahead:
        yield Finding(
            "clock",
            "error",
            f"travel() has moved the jobs' clock {ahead} ahead",
            f"Run this, after which waiting jobs are due that much later: {sql.reset_clock}",
        )
    schema = await connection.fetchval(sql.shared_schema, schemas)
    if schema:
        yield Finding(
            "search path",
            "warning",
            f"tables that this role creates go to schema {schema}, among Postbox's",
            "Run: alter role current_user set search_path = public",
        )


async def _check_jobs(connection: Connection) -> AsyncIterator[Finding]:
    for (queue,) in await connection.fetch(sql.paused):
        yield Finding(
            "queues", "warning", f"{queue} is paused", f"Run `postbox queue:resume {queue}`."
        )
    for name, reason, until in await connection.fetch(sql.held):
        yield Finding(
            "limits",
            "warning",
            f"{name} is held: {reason}",
            f"It is tried again at {until:%F %R} UTC.",
        )
    workers = await connection.fetchval(sql.workers)
    if not workers:
        yield Finding("workers", "warning", "no process is running jobs", "Run `postbox serve`.")
        return
    yield Finding("workers", "ok", f"{workers} running")
    unserved = await connection.fetch(sql.unserved)
    for name, queue, jobs, known, lack in unserved:
        if lack:
            yield Finding(
                "jobs", "warning", f"{jobs:,} {name} wait: {lack}", "Give a worker what it lacks."
            )
        elif known:
            remedy = f"Add [queues.{queue}] to config.toml, and restart."
            yield Finding(
                "jobs", "error", f"{jobs:,} {name} wait on {queue}, which nobody serves", remedy
            )
        else:
            remedy = (
                "Add its module to `jobs` in config.toml, or list the name in a job's former_names."
            )
            yield Finding(
                "jobs", "error", f"{jobs:,} {name} wait, and no worker knows that name", remedy
            )
    if not unserved:
        yield Finding("jobs", "ok", "every waiting job has a worker")
