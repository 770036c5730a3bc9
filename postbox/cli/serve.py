"""serve."""

import gc
import logging
import sys

import click

from postbox.access.tokens import create_token, has_admin_token
from postbox.cli.settings import load_settings
from postbox.cli.support import audit, run, stop_on_signals
from postbox.config import Settings
from postbox.http.app import listen
from postbox.service.running import Service, open_service


@click.command("serve")
@click.option("--host", help="Instead of http.host.")
@click.option("--port", type=click.IntRange(0, 65_535), help="Instead of http.port.")
def serve(host: str | None, port: int | None) -> None:
    """Migrate, then run the queues, the scheduler and HTTP."""
    settings = load_settings()
    settings.http.host = host or settings.http.host
    settings.http.port = settings.http.port if port is None else port
    run(_serve(settings))


async def _serve(settings: Settings) -> None:
    log = logging.getLogger("postbox")
    with listen(settings.http) as listener:
        settings.http.port = listener.getsockname()[1]
        async with open_service(settings, migrate=True) as service:
            if service.storage.server:
                log.info("Data lives in %s", service.storage.server.folder)
            if service.storage.applied:
                log.info("Applied %s migration steps", len(service.storage.applied))
            await _offer_first_token(service)

            def ready() -> None:
                gc.freeze()  # the collector need never walk the modules again
                log.info("Listening on %s", settings.http.local_url(settings.http.port))

            await service.serve(listener, stop_on_signals(), ready=ready)
    log.info("Stopped")


async def _offer_first_token(service: Service) -> None:
    if await has_admin_token(service.db):
        return
    if not sys.stdout.isatty():
        logging.getLogger("postbox").info(
            "To sign in, make a token: postbox token:create --scope admin"
        )
        return
    token, secret = await create_token(service.db, "admin")
    await audit(service, id=token.id, scope=token.scope)
    click.echo(f"\nYour admin token, shown only now: {click.style(secret, bold=True)}\n")
