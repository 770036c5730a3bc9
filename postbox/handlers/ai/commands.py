"""Commands for the AI jobs and tags."""

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import queue_jobs, with_service
from postbox.handlers.ai.jobs.asking import ProfileQuestion
from postbox.handlers.ai.jobs.descriptions import (
    AssessDescriptionQuality,
    TranslateProfileDescription,
)
from postbox.handlers.ai.jobs.detection import DetectProfileLanguage
from postbox.handlers.ai.jobs.tags import QueueTagConsolidation
from postbox.handlers.ai.store import tags
from postbox.handlers.profiles.commands import limit_option
from postbox.service.running import Service


@click.command("ai:detect-languages")
@limit_option
@with_service
async def detect_languages(service: Service, limit: int) -> None:
    """Queue detection for the largest profiles with new text."""
    await _queue_due(service, DetectProfileLanguage, limit)


@click.command("ai:assess-quality")
@limit_option
@with_service
async def assess_quality(service: Service, limit: int) -> None:
    """Queue a score for each generated description that has none."""
    await _queue_due(service, AssessDescriptionQuality, limit)


@click.command("ai:translate-descriptions")
@limit_option
@with_service
async def translate_descriptions(service: Service, limit: int) -> None:
    """Queue the missing translations of generated descriptions."""
    await _queue_due(service, TranslateProfileDescription, limit)


@click.command("tags:consolidate")
@with_service
async def consolidate_tags(service: Service) -> None:
    """Queue the merging of tags' spellings and synonyms."""
    await queue_jobs(service, QueueTagConsolidation())


@click.command("tags:aliases")
@json_option
@with_service
async def list_aliases(service: Service, as_json: bool) -> None:
    """List the tags that were merged into others."""
    print_listing(await tags.aliases(service.db), as_json)


@click.command("tags:unmerge")
@click.argument("tag")
@with_service
async def unmerge_tag(service: Service, tag: str) -> None:
    """Undo a tag's merge, for good."""
    if not await tags.unmerge(service.db, tag):
        raise click.ClickException(
            f"{tag!r} is not merged into another tag. See `postbox tags:aliases`."
        )
    click.echo(f"{tag!r} is a tag of its own again.")


async def _queue_due(service: Service, job: type[ProfileQuestion], limit: int) -> None:
    jobs = await job.due(service.db, service.deps, limit)
    await service.box.dispatch_many(jobs)
    click.echo(f"Queued {len(jobs)} profiles.")
