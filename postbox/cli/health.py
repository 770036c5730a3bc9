"""health. It runs often, so it imports little."""

from http.client import HTTPConnection, HTTPException

import click

from postbox.cli.settings import load_settings


@click.command("health")
def health() -> None:
    """Exit with 0 if `serve` on this machine is ready. For a container's health check."""
    http = load_settings().http
    url = http.local_url(http.port)
    try:
        connection = HTTPConnection(url.removeprefix("http://"), timeout=4)
        connection.request("GET", "/readyz")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        raise click.ClickException(f"{url} does not answer: {error}") from None
    if status != 200:
        raise click.ClickException(f"{url} is not ready ({status}).")
    click.echo("ready")
