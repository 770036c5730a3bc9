"""token:create, token:list and token:revoke."""

import click

from postbox.access.tokens import SCOPES, create_token, list_tokens, revoke_token
from postbox.cli.group import apps_in_use
from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, audit, with_service
from postbox.service.running import Service


class ScopeChoice(click.ParamType):  # type: ignore[type-arg]  # not generic in click 8.2
    """A choice among Postbox's scopes and those of the apps that are on."""

    name = "scope"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return self._choice(ctx).convert(value, param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return self._choice(ctx).get_metavar(param, ctx)

    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return self._choice(ctx).get_missing_message(param, ctx)

    def _choice(self, context: click.Context | None) -> click.Choice[str]:
        apps = apps_in_use(context) if context else ()
        return click.Choice([*SCOPES, *(scope for app in apps for scope in app.scopes)])


@click.command("token:create")
@click.option(
    "--scope",
    type=ScopeChoice(),
    required=True,
    help="read only looks; dispatch queues work; an app's scope opens only its own routes.",
)
@click.option("--name", default="", help="What to call it in lists and in the audit trail.")
@with_service
async def create(service: Service, scope: str, name: str) -> None:
    """Make a token and print it. It cannot be shown again."""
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
