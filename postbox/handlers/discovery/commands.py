"""Commands for related profiles, discovery and sanitizing."""

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import queue_jobs, with_service
from postbox.handlers import platforms
from postbox.handlers.discovery.jobs.links import DiscoverProfilesFromLinks
from postbox.handlers.discovery.jobs.sanitizing import batches_of
from postbox.handlers.discovery.store.relations import profiles_with_relations
from postbox.handlers.discovery.store.sanitizing import low_value_profiles
from postbox.service.running import Service


@click.command("social:discover-from-links")
@with_service
async def discover_from_links(service: Service) -> None:
    """Create the profiles that tracked profiles link to."""
    await queue_jobs(service, DiscoverProfilesFromLinks())


@click.command("related:recalculate")
@with_service
async def recalculate_related(service: Service) -> None:
    """Score every stored relation again, as after changing the weights."""
    counts = []
    for platform in map(platforms.get, sorted(platforms.NAMES)):
        profile_ids = await profiles_with_relations(service.db, platform.name)
        await service.box.dispatch_many([platform.rescore_job(id) for id in profile_ids])
        counts.append(f"{len(profile_ids)} {platform.title} {platform.profiles_word}")
    click.echo(f"Queued {' and '.join(counts)}.")


@click.command("profiles:sanitize")
@click.option("--dry-run", is_flag=True, help="List the profiles, and change nothing.")
@json_option
@with_service
async def sanitize_profiles(service: Service, dry_run: bool, as_json: bool) -> None:
    """Deactivate small, silent profiles that nobody watches, and list them."""
    profiles = await low_value_profiles(service.db, service.settings.discovery)
    if not dry_run:
        await service.box.dispatch_many(batches_of(profiles))
    print_listing(profiles, as_json)
    click.echo(
        f"{len(profiles)} profiles {'would be' if dry_run else 'are queued to be'} deactivated.",
        err=True,
    )
