"""og-images:generate."""

import click

from postbox.cli.support import queue_jobs, with_service
from postbox.handlers.previews.jobs import QueueOgImages
from postbox.handlers.profiles.commands import limit_option
from postbox.service.running import Service


@click.command("og-images:generate")
@limit_option
@with_service
async def generate_images(service: Service, limit: int) -> None:
    """Queue the preview images that are missing or over a week old."""
    await queue_jobs(service, QueueOgImages(at_most=limit))
