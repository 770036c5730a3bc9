"""token:create, token:list and token:revoke."""

import click

from postbox.access.tokens import SCOPES, create_token, list_tokens, revoke_token
from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, audit, with_service
from postbox.service.running import Service


@click.command("token:create")
@click.option(
    "--scope",
    metavar="SCOPE",
    required=True,
    help="admin; read, which only looks; dispatch, which queues work; or a scope of an app's.",
)
@click.option("--name", default="", help="What to call it in lists and in the audit trail.")
@with_service
async def create(service: Service, scope: str, name: str) -> None:
    """Make a token and print it. It cannot be shown again."""
    scopes = [*SCOPES, *(own for app in service.settings.installed for own in app.scopes)]
    if scope not in scopes:
        listed = ", ".join(map(repr, scopes))
        raise click.BadParameter(f"{scope!r} is not one of {listed}.", param_hint="'--scope'")
    token, secret = await create_token(service.db, scope, name)
    await audit(service, id=token.id, scope=scope)
    click.echo(secret)


@click.command("token:list")
@json_option
@with_service
async def list_all(service: Service, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    print_listing(await list_tokens(service.db), as_json)


@click.command("token:revoke")
@click.argument("token_id", metavar="ID", type=ID)
@with_service
async def revoke(service: Service, token_id: int) -> None:
    """End a token and its sign-ins, on every host."""
    if not await revoke_token(service.db, token_id):
        raise click.ClickException(
            f"There is no token {token_id}. `postbox token:list` shows the ids."
        )
    await audit(service, id=token_id)
    click.echo(f"Token {token_id} is revoked.")
