"""Commands for the AI jobs, tags and preview images."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from postbox.cli.listing import json_option, print_listing
from postbox.cli.support import queue_jobs, with_creators

if TYPE_CHECKING:
    from postbox.handlers.ai.jobs.asking import ProfileQuestion
    from postbox.service.running import Service

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=1000,
    show_default=True,
    help="The most profiles to queue.",
)


@click.command("ai:detect-languages")
@limit_option
@with_creators
async def detect_languages(service: Service, limit: int) -> None:
    """Queue detection for the largest profiles with new text."""
    from postbox.handlers.ai.jobs.detection import DetectProfileLanguage

    await _queue_due(service, DetectProfileLanguage, limit)


@click.command("ai:assess-quality")
@limit_option
@with_creators
async def assess_quality(service: Service, limit: int) -> None:
    """Queue a score for each generated description that has none."""
    from postbox.handlers.ai.jobs.descriptions import AssessDescriptionQuality

    await _queue_due(service, AssessDescriptionQuality, limit)


@click.command("ai:translate-descriptions")
@limit_option
@with_creators
async def translate_descriptions(service: Service, limit: int) -> None:
    """Queue the missing translations of generated descriptions."""
    from postbox.handlers.ai.jobs.descriptions import TranslateProfileDescription

    await _queue_due(service, TranslateProfileDescription, limit)


@click.command("tags:consolidate")
@with_creators
async def consolidate_tags(service: Service) -> None:
    """Queue the merging of tags' spellings and synonyms."""
    from postbox.handlers.ai.jobs.tags import QueueTagConsolidation

    await queue_jobs(service, QueueTagConsolidation())


@click.command("tags:aliases")
@json_option
@with_creators
async def list_aliases(service: Service, as_json: bool) -> None:
    """List the tags that were merged into others."""
    from postbox.handlers.ai.store import tags

    print_listing(await tags.aliases(service.db), as_json)


@click.command("tags:unmerge")
@click.argument("tag")
@with_creators
async def unmerge_tag(service: Service, tag: str) -> None:
    """Undo a tag's merge, for good."""
    from postbox.handlers.ai.store import tags

    if not await tags.unmerge(service.db, tag):
        raise click.ClickException(
            f"{tag!r} is not merged into another tag. See `postbox tags:aliases`."
        )
    click.echo(f"{tag!r} is a tag of its own again.")


@click.command("og-images:generate")
@limit_option
@with_creators
async def generate_images(service: Service, limit: int) -> None:
    """Queue the preview images that are missing or over a week old."""
    from postbox.handlers.previews.jobs import QueueOgImages

    await queue_jobs(service, QueueOgImages(at_most=limit))


async def _queue_due(service: Service, job: type[ProfileQuestion], limit: int) -> None:
    jobs = await job.due(service.db, service.deps, limit)
    await service.box.dispatch_many(jobs)
    click.echo(f"Queued {len(jobs)} profiles.")
