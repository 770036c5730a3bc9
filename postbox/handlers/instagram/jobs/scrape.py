"""The job that collectors lease."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from postbox import Context, Job
from postbox.handlers.discovery.store.links import settle_waiting_links
from postbox.handlers.imports.outcomes import finish_instagram_items
from postbox.handlers.instagram.store.scrapes import has_open_scrape, record_failed_scrape

JobType = Literal["daily_scrape", "watcher_import"]

IMPORT_PRIORITY = 20


class InstagramScrape(Job):
    """Have a collector read one Instagram profile.

    One job serves everyone who waits for a handle, so an import does not add a second scrape: it lifts the open one.
    """

    username: Annotated[str, Meta(pattern=r"^[a-z0-9._]{1,30}$(?!\n)")]
    job_type: JobType = "daily_scrape"

    queue = "instagram"
    remote = True
    unique = True
    unique_by = ("username",)

    async def failed(self, ctx: Context, error: str) -> None:
        async with ctx.transaction():
            await record_failed_scrape(ctx.db, self.username)
            await tell_those_waiting(
                ctx, self.username, f"no collector could read @{self.username}: {error}"
            )


class CloseCancelledInstagramScrape(Job):
    """End the imports and links that wait for a scrape which an operator cancelled or deleted."""

    username: str

    async def handle(self, ctx: Context) -> None:
        async with ctx.transaction():
            if not await has_open_scrape(ctx.db, InstagramScrape.__name__, self.username):
                await tell_those_waiting(
                    ctx, self.username, f"the scrape of @{self.username} was cancelled"
                )


async def queue_imports(ctx: Context, handles: Sequence[str]) -> None:
    """Put these handles' scrapes first in line. Call this inside `ctx.transaction()`."""
    while handles:
        scrapes = [
            InstagramScrape(username=handle, job_type="watcher_import") for handle in handles
        ]
        job_ids = await ctx.dispatch_many(scrapes, priority=IMPORT_PRIORITY)
        still_open = await ctx.box.remote.lift(ctx.db, job_ids, IMPORT_PRIORITY)
        # A scrape that was just completing may not have seen who waits for it now.
        handles = [
            handle
            for handle, job_id in zip(handles, job_ids, strict=True)
            if job_id not in still_open
        ]


async def tell_those_waiting(ctx: Context, handle: str, reason: str) -> None:
    """End the imports and links that wait for a handle, without a profile."""
    await settle_waiting_links(ctx.db, handle, problem=reason)
    await finish_instagram_items(ctx, handle, reason=reason)
