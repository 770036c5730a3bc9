"""Commands that bring YouTube channels up to date, and show whether they are."""

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import ID, queue_jobs, with_service
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.statistics import sync_jobs
from postbox.handlers.youtube.store.channels import channel_ids
from postbox.handlers.youtube.store.polls import coverage
from postbox.service.running import Service

profile_ids_argument = click.argument(
    "profile_ids", metavar="ID...", type=ID, nargs=-1, required=True
)


@click.command("youtube:refresh")
@profile_ids_argument
@with_service
async def refresh_channels(service: Service, profile_ids: tuple[int, ...]) -> None:
    """Refresh the details and metrics of these profiles now."""
    await _require_channels(service, profile_ids)
    await queue_jobs(service, *(RefreshSocialProfile(profile_id=id) for id in profile_ids))


@click.command("youtube:sync")
@profile_ids_argument
@click.option("--full", is_flag=True, help="Every upload, at two units for each fifty.")
@with_service
async def sync_videos(service: Service, profile_ids: tuple[int, ...], full: bool) -> None:
    """Store the statistics of these profiles' recent videos."""
    await _require_channels(service, profile_ids)
    await queue_jobs(service, *await sync_jobs(service.db, profile_ids, full))


@click.command("youtube:status")
@json_option
@with_service
async def show_status(service: Service, as_json: bool) -> None:
    """Show how many channels get pushes, and whether polling keeps up with the rest."""
    print_listing([await coverage(service.db, service.settings)], as_json)


async def _require_channels(service: Service, profile_ids: tuple[int, ...]) -> None:
    if others := set(profile_ids) - (await channel_ids(service.db, profile_ids)).keys():
        raise click.ClickException(f"Profile {min(others)} is not a YouTube channel.")
