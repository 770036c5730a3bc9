"""migrate, and the database: commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from postbox.cli.support import load_settings, run

if TYPE_CHECKING:
    from subprocess import CompletedProcess


@click.command("migrate")
def migrate() -> None:
    """Create the tables, or bring them up to date. `serve` does this too."""
    from postbox.storage import open_storage

    async def apply() -> list[str]:
        async with open_storage(load_settings(), migrate=True) as storage:
            return storage.applied

    applied = run(apply())
    click.echo("\n".join(f"Applied {step}" for step in applied) or "The database is up to date.")


@click.command("database:url")
def database_url() -> None:
    """Print the database's URL, for your own programs. A private database answers only while a command is running."""
    from postbox.storage import locate_database

    with locate_database(load_settings()) as (url, server):
        click.echo(url)
    if server and server.has_died():
        click.echo(
            "Warning: the private database is stopped. Start `postbox serve` or a worker first.",
            err=True,
        )


@click.command("database:dump")
@click.argument("file", type=click.Path(dir_okay=False))
def dump(file: str) -> None:
    """Back the database up to a new FILE, in pg_dump's custom format. It is safe while jobs run."""
    import os
    from pathlib import Path

    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        try:
            if _run_client(
                "pg_dump", ["--format=custom", "--no-owner", "--no-privileges"], stdout=output
            ).returncode:
                raise click.ClickException("pg_dump failed, so there is no backup.")
            os.fsync(output.fileno())
        except BaseException:
            Path(file).unlink()
            raise
    click.echo(f"Wrote {file}")


@click.command("database:restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
def restore(file: str) -> None:
    """Restore a backup FILE into an empty database, whole or not at all. With no URL, it makes a private one."""
    arguments = ["--no-owner", "--single-transaction", "--", file]
    result = _run_client("pg_restore", arguments, create=True, capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.partition("\n")[0].removeprefix("pg_restore: error: ")
        if "already exists" in cause:
            cause = (
                "the database is not empty. Name a new one, or stop Postbox and move .postbox away."
            )
        raise click.ClickException(f"Nothing was restored: {cause}")
    click.echo(f"Restored {file}")


@click.command(
    "database:shell",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def shell(arguments: tuple[str, ...]) -> None:
    """Open psql on the database. ARGUMENTS go to psql."""
    import signal

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is psql's, to cancel a query
    raise click.exceptions.Exit(_run_client("psql", list(arguments)).returncode)


def _run_client(
    program: str, arguments: list[str], *, create: bool = False, **options: Any
) -> CompletedProcess[Any]:
    import os
    import re
    import shutil
    import subprocess
    from urllib.parse import unquote

    from postbox.storage import locate_database

    with locate_database(load_settings(), create=create) as (url, server):
        path = shutil.which(program, path=server.programs() if server else None)
        if path is None:
            raise click.ClickException(
                f"{program} is not installed. Run `sudo apt-get install postgresql-client`."
            )
        # Other users can read a command line, so the password goes by the environment.
        environment = dict(os.environ)
        for pattern in (r"(\w+://[^:/@]*):([^@/]*)(@.*)", r"(.*?[?&])password=([^&]*)&?(.*)"):
            if found := re.match(pattern, url):
                url, environment["PGPASSWORD"] = found[1] + found[3], unquote(found[2])
        return subprocess.run([path, f"--dbname={url}", *arguments], env=environment, **options)
