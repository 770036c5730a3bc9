"""Commands for collectors and scrapes."""

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import queue_jobs, with_service
from postbox.handlers.instagram.jobs.daily import QueueInstagramDailyScrapes
from postbox.handlers.instagram.store import fleet
from postbox.service.running import Service


@click.command("collector:list")
@json_option
@with_service
async def list_collectors(service: Service, as_json: bool) -> None:
    """List collectors, with their last contact, successes and failures."""
    columns = [name for name in fleet.Collector.__struct_fields__ if name != "recent"]
    print_listing(await fleet.list_collectors(service.db), as_json, columns)


@click.command("instagram:scrape")
@with_service
async def queue_daily_scrapes(service: Service) -> None:
    """Queue today's outstanding Instagram scrapes now."""
    await queue_jobs(service, QueueInstagramDailyScrapes())
