"""migrate, and the database: commands."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from subprocess import CompletedProcess
from typing import IO, Any

import click

from postbox.cli.settings import load_settings
from postbox.cli.support import run
from postbox.database.clients import run_client
from postbox.database.programs import find_client
from postbox.database.reaching import server_version
from postbox.service.storage import locate_database, open_storage


@click.command("migrate")
def migrate() -> None:
    """Create the tables, or bring them up to date. `serve` does this too."""

    async def apply() -> list[str]:
        async with open_storage(load_settings(), migrate=True) as storage:
            return storage.applied

    applied = run(apply())
    click.echo("\n".join(f"Applied {step}" for step in applied) or "The database is up to date.")


@click.command("database:url")
def database_url() -> None:
    """Print the database's URL, for your own programs.

    A private database answers only while a command is running.
    """
    with locate_database(load_settings()) as (url, server):
        click.echo(url)
    if server and server.has_died():
        click.echo(
            "Warning: the private database is stopped. Start `postbox serve` or a worker first.",
            err=True,
        )


@click.command("database:dump")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
def dump(file: str) -> None:
    """Back the database up to a new FILE, in pg_dump's custom format. It is safe while jobs run.

    A FILE of - is standard output.
    """
    if file == "-":
        if sys.stdout.isatty():
            raise click.ClickException("A backup is not text. Redirect it to a file.")
        _dump_to(None)
        return
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        try:
            _dump_to(output)
            os.fsync(output.fileno())
        except BaseException:
            Path(file).unlink()
            raise
    click.echo(f"Wrote {file}")


@click.command("database:restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
def restore(file: str) -> None:
    """Restore a backup FILE into an empty database, whole or not at all.

    With no URL, it makes a private one. A FILE of - is standard input.
    """
    arguments = ["--no-owner", "--single-transaction"]
    if file != "-":
        arguments += ["--", file]
    result = _run_client("pg_restore", arguments, create=True, capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.partition("\n")[0].removeprefix("pg_restore: error: ")
        if "already exists" in cause:
            cause = (
                "the database is not empty. Name a new one, or stop Postbox and move .postbox away."
            )
        elif "unsupported version" in cause:
            cause = "a newer pg_dump made this backup. Restore it to a server of that version."
        raise click.ClickException(f"Nothing was restored: {cause}")
    click.echo("Restored the backup" if file == "-" else f"Restored {file}")


@click.command(
    "database:shell",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def shell(arguments: tuple[str, ...]) -> None:
    """Open psql on the database. ARGUMENTS go to psql."""
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
    raise click.exceptions.Exit(_run_client("psql", list(arguments)).returncode)


def _dump_to(output: IO[bytes] | None) -> None:
    arguments = ["--format=custom", "--no-owner", "--no-privileges"]
    if _run_client("pg_dump", arguments, stdout=output).returncode:
        raise click.ClickException("pg_dump failed, so there is no backup.")


def _run_client(
    name: str, arguments: list[str], *, create: bool = False, **options: Any
) -> CompletedProcess[Any]:
    with locate_database(load_settings(), create=create) as (url, _):
        program = find_client(name, asyncio.run(server_version(url)))
        return run_client(program, url, arguments, **options)
