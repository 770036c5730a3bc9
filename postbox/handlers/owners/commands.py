"""Commands for owners, workspaces and watchers."""

from typing import Any

import click
import msgspec

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, audit, with_service
from postbox.handlers.owners.store import owners, watchers
from postbox.handlers.owners.store.owners import Owner, Removable, Workspace
from postbox.handlers.owners.store.watchers import Watcher
from postbox.service.running import Service


def _checked(value: object, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None


async def _announce(service: Service, created: Owner | Workspace | Watcher) -> None:
    await audit(service, id=created.id)
    click.echo(created.id)


def _removal(kind: Removable, summary: str) -> click.Command:
    @click.command(f"{kind}:remove", help=f"{summary} Profiles and history stay.")
    @click.argument("record_id", metavar="ID", type=ID)
    @with_service
    async def remove(service: Service, record_id: int) -> None:
        await owners.remove(service.db, kind, record_id)
        await audit(service, id=record_id)

    return remove


def _owner_options(command: Any) -> Any:
    for option in (
        click.option(
            "--pro/--no-pro",
            default=None,
            help="Refresh this owner's profiles first, and more often.",
        ),
        click.option(
            "--quiet", metavar="22:00-07:00", help="Hours in which no mail is sent; empty for none."
        ),
        click.option("--timezone", help="An IANA name.  [default: UTC]"),
        click.option("--email", help="Where notifications go; empty for none."),
    ):
        command = option(command)
    return command


def _owner_fields(quiet: str | None, **given: Any) -> dict[str, Any]:
    fields = {name: value for name, value in given.items() if value is not None}
    if fields.get("email") == "":
        fields["email"] = None
    if quiet is not None:
        start, _, end = quiet.partition("-")
        fields |= {
            "quiet_from": start if quiet else None,
            "quiet_until": end if quiet else None,
        }
    return fields


@click.command("owner:list")
@json_option
@with_service
async def list_owners(service: Service, as_json: bool) -> None:
    """List owners."""
    print_listing(
        await owners.list_owners(service.db), as_json, ("id", *owners.OwnerFields.__struct_fields__)
    )


@click.command("owner:create")
@click.argument("name")
@_owner_options
@with_service
async def create_owner(service: Service, **options: Any) -> None:
    """Add an owner, and print the id."""
    await _announce(
        service,
        await owners.create_owner(
            service.db, _checked(_owner_fields(**options), owners.OwnerFields)
        ),
    )


@click.command("owner:update")
@click.argument("owner_id", metavar="ID", type=ID)
@click.option("--name")
@_owner_options
@with_service
async def update_owner(service: Service, owner_id: int, **options: Any) -> None:
    """Change an owner's details."""
    owner = await owners.get_owner(service.db, owner_id)
    fields = {
        name: getattr(owner, name) for name in owners.OwnerFields.__struct_fields__
    } | _owner_fields(**options)
    await owners.replace_owner(service.db, owner_id, _checked(fields, owners.OwnerFields))
    await audit(service, id=owner_id)


@click.command("workspace:list")
@click.option("--owner", type=ID)
@json_option
@with_service
async def list_workspaces(service: Service, owner: int | None, as_json: bool) -> None:
    """List workspaces."""
    print_listing(await owners.list_workspaces(service.db, owner), as_json)


@click.command("workspace:create")
@click.argument("name")
@click.option("--owner", type=ID, default=1, show_default=True)
@with_service
async def create_workspace(service: Service, name: str, owner: int) -> None:
    """Add a workspace, and print its id."""
    await _announce(
        service, await owners.create_workspace(service.db, owner, _checked(name, owners.Name))
    )


@click.command("watcher:list")
@click.option("--workspace", type=ID)
@json_option
@with_service
async def list_watchers(service: Service, workspace: int | None, as_json: bool) -> None:
    """List watchers, with the profiles that they link."""
    print_listing(await watchers.list_watchers(service.db, workspace), as_json)


@click.command("watcher:create")
@click.argument("name")
@click.option("--workspace", type=ID, default=1, show_default=True)
@click.option(
    "--profile", "profiles", type=ID, multiple=True, help="A stored profile to link; may repeat."
)
@with_service
async def create_watcher(
    service: Service, name: str, workspace: int, profiles: tuple[int, ...]
) -> None:
    """Add a watcher, and print its id."""
    await _announce(
        service,
        await watchers.create_watcher(service.db, workspace, _checked(name, owners.Name), profiles),
    )


@click.command("watcher:link")
@click.argument("watcher_id", metavar="ID", type=ID)
@click.argument("profile_id", metavar="PROFILE", type=ID)
@click.option("--undo", is_flag=True, help="Take the profile off the watcher.")
@with_service
async def link_profile(service: Service, watcher_id: int, profile_id: int, undo: bool) -> None:
    """Link a stored profile to a watcher."""
    if undo:
        await watchers.unwatch(service.db, watcher_id, profile_id)
    else:
        await watchers.link(service.db, watcher_id, [profile_id])
    await audit(service, id=watcher_id, profile=profile_id, undo=undo)


remove_owner = _removal(
    "owner", "Remove an owner, with their workspaces, watchers, import reports and totals."
)
remove_workspace = _removal(
    "workspace", "Remove a workspace, with its watchers and import reports."
)
remove_watcher = _removal("watcher", "Remove a watcher.")
