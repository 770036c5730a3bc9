"""Commands that list profiles, export their history and retry those that were not found."""

from typing import Any

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, with_service
from postbox.handlers import platforms
from postbox.handlers.profiles.jobs import queue_due_retries
from postbox.handlers.profiles.store import listings
from postbox.service.running import Service

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=1000,
    show_default=True,
    help="The most profiles to queue.",
)


@click.command("profiles:list")
@click.option("--platform", type=click.Choice(platforms.NAMES))
@click.option("--handle")
@click.option("--tracked/--untracked", default=None, help="Active and watched, or not.")
@json_option
@with_service
async def list_profiles(service: Service, as_json: bool, **filters: Any) -> None:
    """List profiles."""
    columns = ("id", "platform", "handle", "title", "followers", "language", "active", "tracked")
    print_listing(await listings.list_profiles(service.db, **filters), as_json, columns)


@click.command("profiles:export")
@click.argument("profile_id", metavar="ID", type=ID)
@click.option("--videos", is_flag=True, help="The statistics of its videos or posts instead.")
@with_service
async def export_history(service: Service, profile_id: int, videos: bool) -> None:
    """Print a profile's daily figures as CSV."""
    text = await listings.history_csv(service.db, profile_id, "videos" if videos else "profile")
    click.echo(text.encode(), nl=False)


@click.command("profiles:retry-inactive")
@with_service
async def retry_inactive(service: Service) -> None:
    """Try again the profiles that were deactivated as not found, and whose wait is over."""
    click.echo(f"Queued {await queue_due_retries(service.box)} profiles.")
