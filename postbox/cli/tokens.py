"""token:create, token:list and token:revoke."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, audit, with_service

if TYPE_CHECKING:
    from postbox.access.tokens import Scope
    from postbox.service.running import Service


@click.command("token:create")
@click.option(
    "--scope",
    type=click.Choice(["admin", "read", "dispatch", "collector"]),
    required=True,
    help="read only looks; dispatch queues jobs and imports; collector opens only the collector routes.",
)
@click.option("--name", default="", help="What to call it in lists and in the audit trail.")
@with_service
async def create(service: Service, scope: Scope, name: str) -> None:
    """Make a token and print it. It cannot be shown again."""
    from postbox.access.tokens import create_token

    token, secret = await create_token(service.db, scope, name)
    await audit(service, id=token.id, scope=scope)
    click.echo(secret)


@click.command("token:list")
@json_option
@with_service
async def list_all(service: Service, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    from postbox.access.tokens import list_tokens

    print_listing(await list_tokens(service.db), as_json)


@click.command("token:revoke")
@click.argument("token_id", metavar="ID", type=ID)
@with_service
async def revoke(service: Service, token_id: int) -> None:
    """End a token and its sign-ins, on every host."""
    from postbox.access.tokens import revoke_token

    if not await revoke_token(service.db, token_id):
        raise click.ClickException(
            f"There is no token {token_id}. `postbox token:list` shows the ids."
        )
    await audit(service, id=token_id)
    click.echo(f"Token {token_id} is revoked.")
