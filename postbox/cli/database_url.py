"""database:url."""

import click

from postbox.cli.support import load_settings


@click.command("database:url")
def database_url() -> None:
    """Print the database's URL, for your own programs. A private database answers only while a command is running."""
    from postbox.storage import locate_database

    with locate_database(load_settings()) as (url, server):
        click.echo(url)
    if server and server.has_died():
        click.echo("Warning: the private database is stopped. Start `postbox serve` or a worker first.", err=True)
