"""Following contact links to the profiles that they name."""

from datetime import timedelta

from postbox import Context, Job
from postbox.handlers import platforms
from postbox.handlers.discovery.store.links import (
    StoredLink,
    get_link,
    known_profile,
    links_to_discover,
    record_followed,
)
from postbox.handlers.imports.jobs import QUEUE as IMPORTS_QUEUE
from postbox.handlers.imports.outcomes import after_import
from postbox.handlers.owners.store.owners import DEFAULT_WORKSPACE
from postbox.handlers.owners.store.watchers import watch
from postbox.handlers.profiles.urls import NoSuchProfile, Target


class ImportContactLinkProfile(Job):
    """Import the profile that an approved link names, and give it a watcher."""

    link_id: int

    queue = IMPORTS_QUEUE
    tries = 3
    retry_for = timedelta(hours=24)
    unique = True

    async def handle(self, ctx: Context) -> None:
        link = await get_link(ctx.db, self.link_id)
        if link is None or link.state != "approved":
            return
        profile_id = await _follow(ctx, link, approved=True)
        if profile_id:
            async with ctx.transaction(complete=True):
                await watch(ctx.db, [profile_id], link.workspace_id or DEFAULT_WORKSPACE)
                await after_import(ctx, [profile_id])


class EnsureProfileFromContactLink(Job):
    """Create the profile that a link names, without a watcher."""

    link_id: int

    queue = "profile-discovery"
    tries = 3
    unique = True

    async def handle(self, ctx: Context) -> None:
        link = await get_link(ctx.db, self.link_id)
        if link and link.state != "rejected":
            await _follow(ctx, link, approved=False)


class DiscoverProfilesFromLinks(Job):
    """Queue EnsureProfileFromContactLink for the new links of tracked profiles."""

    queue = "profile-discovery"
    unique = True
    schedule = "0 3 * * *"

    async def handle(self, ctx: Context) -> int:
        most = ctx.deps.settings.discovery.links_per_day
        link_ids = []
        for platform in platforms.every():
            capacity = await platform.link_capacity(ctx, most)
            link_ids += await links_to_discover(ctx.db, platform.name, capacity)
        await ctx.dispatch_many(
            [EnsureProfileFromContactLink(link_id=link_id) for link_id in link_ids]
        )
        return len(link_ids)


async def _follow(ctx: Context, link: StoredLink, *, approved: bool) -> int | None:
    """Return the link's profile, if it is stored or its platform can name it at once.

    Otherwise this records that there is none, or queues a lookup and completes the job.
    """
    if not (link.platform and link.target_kind and link.target):
        return None
    platform = platforms.get(link.platform)
    target = Target(link.platform, link.target_kind, link.target)
    profile_id = await known_profile(ctx.db, link)
    try:
        profile_id = profile_id or await platform.look_up(ctx, target, approved=approved)
    except NoSuchProfile as missing:
        await record_followed(ctx.db, link.id, problem=str(missing))
        return None
    if profile_id:
        await record_followed(ctx.db, link.id, profile_id)
        return profile_id
    async with ctx.transaction(complete=True):
        await platform.queue_lookup(ctx, target, approved=approved)
        await record_followed(ctx.db, link.id)
    return None
