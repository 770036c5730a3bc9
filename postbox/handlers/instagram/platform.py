"""Instagram, as the other topics see it. All that it learns comes from collectors' scrapes."""

from collections.abc import Sequence

from postbox import Context, Job
from postbox.database import Database
from postbox.handlers.imports.store.runs import OpenItem
from postbox.handlers.instagram import urls
from postbox.handlers.instagram.jobs import related
from postbox.handlers.instagram.jobs.scrape import InstagramScrape, queue_imports
from postbox.handlers.platforms.base import Platform
from postbox.handlers.profiles.urls import Target

DISCOVERY_PRIORITY = -10


class Instagram(Platform):
    name = "instagram"

    title = "Instagram"
    color = "#e98bff"

    may_omit_followers = True
    may_omit_post_times = True  # a signed-out page gives none

    hosts = urls.HOSTS
    sites = ("instagram.com",)
    nicknames = ("insta", "ig")
    parse_url = staticmethod(urls.parse_url)
    parse_handle = staticmethod(urls.parse_handle)
    profile_url = staticmethod(urls.profile_url)
    redirect_destination = staticmethod(urls.redirect_destination)
    handle_in_mention = staticmethod(urls.handle_in_mention)

    async def queue_import(self, ctx: Context, run_id: int, items: Sequence[OpenItem]) -> None:
        await queue_imports(ctx, [item.value for item in items if item.state == "pending"])

    async def import_wait_reason(self, db: Database, item_id: int) -> str:
        return "Instagram profiles need a collector"

    async def look_up(self, ctx: Context, target: Target, *, approved: bool) -> None:
        """Only a collector can tell."""

    async def queue_lookup(self, ctx: Context, target: Target, *, approved: bool) -> None:
        if approved:
            await queue_imports(ctx, [target.value])
        else:
            scrape = InstagramScrape(username=target.value, job_type="watcher_import")
            await ctx.dispatch(scrape, priority=DISCOVERY_PRIORITY)

    def retry(self, ctx: Context, profile_id: int, handle: str | None) -> None:
        if handle:
            ctx.on_success(InstagramScrape(username=handle))

    def search_job(self, profile_id: int, *, clicked: bool) -> Job:
        return related.FindRelatedInstagramProfiles(profile_id=profile_id)

    def rescore_job(self, profile_id: int) -> Job:
        return related.RecalculateRelatedInstagramScores(profile_id=profile_id)


platform = Instagram()
