"""The job that collectors lease."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from postbox import Context, Job
from postbox.handlers.discovery.jobs.links import ImportContactLinkProfile
from postbox.handlers.imports.outcomes import record_outcomes
from postbox.handlers.imports.store.runs import Outcome
from postbox.handlers.instagram.store import scrapes

JobType = Literal["daily_scrape", "watcher_import"]

IMPORT_PRIORITY = 20


class InstagramScrape(Job):
    """Have a collector read one Instagram profile.

    One job serves everyone who waits for a handle, so an import does not add a second scrape: it
    lifts the open one.
    """

    username: Annotated[str, Meta(pattern=r"^[a-z0-9._]{1,30}$(?!\n)")]
    job_type: JobType = "daily_scrape"

    queue = "instagram"
    remote = True
    unique = True
    unique_by = ("username",)

    async def failed(self, ctx: Context, error: str) -> None:
        async with ctx.transaction():
            await scrapes.record_failed_scrape(ctx.db, self.username)
            await end_waiting(
                ctx, self.username, reason=f"no collector could read @{self.username}: {error}"
            )

    async def cancelled(self, ctx: Context) -> None:
        """End the imports and links that wait for the handle, unless a new scrape serves them."""
        async with ctx.transaction() as connection:
            if not await ctx.box.jobs.holder(self, connection=connection):
                reason = f"the scrape of @{self.username} was cancelled"
                await end_waiting(ctx, self.username, reason=reason)


class CloseCancelledInstagramScrape(Job):
    """Do what the `cancelled` hook does. Only 0.1.0 queued it, and its database may hold some."""

    username: str

    async def handle(self, ctx: Context) -> None:
        await InstagramScrape(username=self.username).cancelled(ctx)


async def queue_imports(ctx: Context, handles: Sequence[str]) -> None:
    """Put these handles' scrapes first in line. Call this inside `ctx.transaction()`."""
    while handles:
        jobs = [InstagramScrape(username=handle, job_type="watcher_import") for handle in handles]
        job_ids = await ctx.dispatch_many(jobs, priority=IMPORT_PRIORITY)
        still_open = await ctx.box.remote.lift(ctx.db, job_ids, IMPORT_PRIORITY)
        # A scrape that was just completing may not have seen who waits for it now.
        handles = [
            handle
            for handle, job_id in zip(handles, job_ids, strict=True)
            if job_id not in still_open
        ]


async def end_waiting(
    ctx: Context, handle: str, *, profile_id: int | None = None, reason: str | None = None
) -> None:
    """Give the links and imports that wait for a handle its profile, or the reason for none."""
    approved = await scrapes.settle_waiting_links(ctx.db, handle, profile_id, reason)
    if profile_id and approved:
        await ctx.dispatch_many([ImportContactLinkProfile(link_id=id) for id in approved])
    item_ids = await scrapes.items_waiting_for(ctx.db, handle)
    await record_outcomes(ctx, [Outcome(item_id, profile_id, reason) for item_id in item_ids])
