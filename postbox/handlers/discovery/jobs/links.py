"""Following contact links to the profiles that they name."""

from datetime import timedelta

from postbox import Context, Job
from postbox.handlers.discovery.store.links import (
    StoredLink,
    get_link,
    known_profile,
    links_to_discover,
    record_followed,
)
from postbox.handlers.imports.outcomes import after_import
from postbox.handlers.instagram.jobs.scrape import InstagramScrape, queue_imports
from postbox.handlers.owners.store.owners import DEFAULT_WORKSPACE
from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.profiles.urls import Target
from postbox.handlers.youtube.jobs.quota import DATA, missing_key
from postbox.handlers.youtube.jobs.resolving import NoSuchChannel, resolve_channel

DISCOVERY_PRIORITY = -10


class ImportContactLinkProfile(Job):
    """Import the profile that an approved link names, and give it a watcher."""

    link_id: int

    queue = "imports-youtube"
    tries = 3
    retry_for = timedelta(hours=24)
    unique = True

    async def handle(self, ctx: Context) -> None:
        link = await get_link(ctx.db, self.link_id)
        if link is None or link.state != "approved":
            return
        profile_id = await _follow(ctx, link, "imports")
        async with ctx.transaction(complete=True):
            if profile_id:
                await watch(ctx.db, [profile_id], link.workspace_id or DEFAULT_WORKSPACE)
                await after_import(ctx, [profile_id])
            elif link.platform == "instagram" and link.target:
                await queue_imports(ctx, [link.target])  # whose result queues this job again
                await record_followed(ctx.db, link.id)


class EnsureProfileFromContactLink(Job):
    """Create the profile that a link names, without a watcher."""

    link_id: int

    queue = "profile-discovery"
    tries = 3
    unique = True

    async def handle(self, ctx: Context) -> None:
        link = await get_link(ctx.db, self.link_id)
        if link is None or link.state == "rejected":
            return
        if (
            not await _follow(ctx, link, "backfill")
            and link.platform == "instagram"
            and link.target
        ):
            async with ctx.transaction(complete=True):
                scrape = InstagramScrape(username=link.target, job_type="watcher_import")
                await ctx.dispatch(scrape, priority=DISCOVERY_PRIORITY)
                await record_followed(ctx.db, link.id)


class DiscoverProfilesFromLinks(Job):
    """Queue EnsureProfileFromContactLink for the new links of tracked profiles."""

    queue = "profile-discovery"
    unique = True
    schedule = "0 3 * * *"

    async def handle(self, ctx: Context) -> int:
        most = ctx.deps.settings.discovery.links_per_day
        link_ids = await links_to_discover(ctx.db, "instagram", most)
        if not missing_key(ctx.deps):
            budget = await ctx.available(DATA, share="backfill", within=3600)
            link_ids += await links_to_discover(ctx.db, "youtube", min(most, budget))
        await ctx.dispatch_many(
            [EnsureProfileFromContactLink(link_id=link_id) for link_id in link_ids]
        )
        return len(link_ids)


async def _follow(ctx: Context, link: StoredLink, share: str) -> int | None:
    """Return the link's profile, if it is stored already or YouTube can name it."""
    profile_id = await known_profile(ctx.db, link)
    if not profile_id and link.platform == "youtube" and link.target_kind and link.target:
        try:
            profile_id = await resolve_channel(
                ctx, Target("youtube", link.target_kind, link.target), share=share
            )
        except NoSuchChannel as missing:
            await record_followed(ctx.db, link.id, problem=str(missing))
    if profile_id:
        await record_followed(ctx.db, link.id, profile_id)
    return profile_id
