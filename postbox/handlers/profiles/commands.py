"""Commands that list profiles, export their history and bring them up to date."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, queue_jobs, with_creators

if TYPE_CHECKING:
    from postbox.service.running import Service

profile_ids_argument = click.argument(
    "profile_ids", metavar="ID...", type=ID, nargs=-1, required=True
)


@click.command("profiles:list")
@click.option("--platform", type=click.Choice(["youtube", "instagram"]))
@click.option("--handle")
@click.option("--tracked/--untracked", default=None, help="Active and watched, or not.")
@json_option
@with_creators
async def list_profiles(service: Service, as_json: bool, **filters: Any) -> None:
    """List profiles."""
    from postbox.handlers.profiles.store import listings

    columns = ("id", "platform", "handle", "title", "followers", "language", "active", "tracked")
    print_listing(await listings.list_profiles(service.db, **filters), as_json, columns)


@click.command("profiles:export")
@click.argument("profile_id", metavar="ID", type=ID)
@click.option("--videos", is_flag=True, help="The statistics of its videos or posts instead.")
@with_creators
async def export_history(service: Service, profile_id: int, videos: bool) -> None:
    """Print a profile's daily figures as CSV."""
    from postbox.handlers.profiles.store import listings

    text = await listings.history_csv(service.db, profile_id, "videos" if videos else "profile")
    click.echo(text.encode(), nl=False)


@click.command("profiles:retry-inactive")
@with_creators
async def retry_inactive(service: Service) -> None:
    """Try again the profiles that were deactivated as not found, and whose wait is over."""
    from postbox.handlers.profiles.jobs import queue_due_retries

    click.echo(f"Queued {await queue_due_retries(service.box)} profiles.")


@click.command("youtube:refresh")
@profile_ids_argument
@with_creators
async def refresh_channels(service: Service, profile_ids: tuple[int, ...]) -> None:
    """Refresh the details and metrics of these profiles now."""
    from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile

    await _require_channels(service, profile_ids)
    await queue_jobs(service, *(RefreshSocialProfile(profile_id=id) for id in profile_ids))


@click.command("youtube:sync")
@profile_ids_argument
@click.option("--full", is_flag=True, help="Every upload, at two units for each fifty.")
@with_creators
async def sync_videos(service: Service, profile_ids: tuple[int, ...], full: bool) -> None:
    """Store the statistics of these profiles' recent videos."""
    from postbox.handlers.youtube.jobs.statistics import SyncYouTubeVideoStats

    await _require_channels(service, profile_ids)
    await queue_jobs(
        service, *(SyncYouTubeVideoStats(profile_id=id, full=full) for id in profile_ids)
    )


@click.command("youtube:status")
@json_option
@with_creators
async def show_status(service: Service, as_json: bool) -> None:
    """Show how many channels get pushes, and whether polling keeps up with the rest."""
    from postbox.handlers.youtube.store.polls import coverage

    print_listing([await coverage(service.db, service.settings)], as_json)


async def _require_channels(service: Service, profile_ids: tuple[int, ...]) -> None:
    from postbox.handlers.youtube.store.channels import channel_ids

    if others := set(profile_ids) - (await channel_ids(service.db, profile_ids)).keys():
        raise click.ClickException(f"Profile {min(others)} is not a YouTube channel.")
