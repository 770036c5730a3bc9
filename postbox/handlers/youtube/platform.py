"""YouTube, as the other topics see it."""

from collections.abc import Sequence
from urllib.parse import quote

from postbox import Context, Job
from postbox.database import Database
from postbox.handlers.imports.jobs import QUEUE as IMPORTS_QUEUE
from postbox.handlers.imports.store.runs import OpenItem
from postbox.handlers.platforms.base import Button, Platform
from postbox.handlers.profiles.urls import Target
from postbox.handlers.youtube import urls
from postbox.handlers.youtube.jobs import imports, related, resolving
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.feeds import PollYouTubeFeed
from postbox.handlers.youtube.jobs.quota import DATA, missing_key
from postbox.handlers.youtube.jobs.subscriptions import SubscribeYouTubeChannel
from postbox.handlers.youtube.jobs.videos import FetchNewYouTubeVideo
from postbox.handlers.youtube.store import channels


class YouTube(Platform):
    name = "youtube"

    title = "YouTube"
    color = "#ff6b6b"
    profiles_word = "channels"
    followers_word = "subscribers"
    posts_word = "videos"
    buttons = (
        Button("Refresh", "refresh"),
        Button("Sync videos", "sync"),
        Button("Full sync", "sync", {"full": True}),
    )

    shows_views = True
    rounds_followers = True

    hosts = urls.HOSTS
    sites = ("youtube.com", "youtu.be")
    nicknames = ("yt",)
    id_start = r"UC\S{10}"
    mistyped_id = r"UC[\w-]{18,26}"
    parse_url = staticmethod(urls.parse_url)
    parse_handle = staticmethod(urls.parse_handle)
    parse_id = staticmethod(urls.parse_id)
    profile_url = staticmethod(urls.profile_url)
    redirect_destination = staticmethod(urls.redirect_destination)

    import_budget = DATA

    def is_export_row(self, cells: Sequence[str]) -> bool:
        """Google Takeout gives an id, its URL and a title, whatever the header's language."""
        return len(cells) > 2 and cells[1] == f"http://www.youtube.com/channel/{cells[0]}"

    async def queue_import(self, ctx: Context, run_id: int, items: Sequence[OpenItem]) -> None:
        await ctx.dispatch(imports.import_batch(run_id, items))

    def estimate_units(self, targets: Sequence[Target]) -> int:
        return resolving.estimate_units(targets)

    async def import_wait_reason(self, db: Database, item_id: int) -> str | None:
        return await channels.import_wait_reason(db, item_id)

    async def start_following(self, ctx: Context, profile_ids: Sequence[int]) -> list[Job]:
        await channels.start_following(ctx.db, profile_ids)
        jobs: list[Job] = [PollYouTubeFeed(profile_id=id) for id in profile_ids]
        if ctx.deps.settings.http.public_url:
            jobs += [SubscribeYouTubeChannel(profile_id=id) for id in profile_ids]
        return jobs

    async def look_up(self, ctx: Context, target: Target, *, approved: bool) -> int:
        return await resolving.resolve_channel(ctx, target, "imports" if approved else "backfill")

    async def link_capacity(self, ctx: Context, wanted: int) -> int:
        if missing_key(ctx.deps):
            return 0
        return min(wanted, await ctx.available(DATA, share="backfill", within=3600))

    def refresh_job(self, profile_id: int) -> Job:
        return RefreshSocialProfile(profile_id=profile_id)

    def retry(self, ctx: Context, profile_id: int, handle: str | None) -> None:
        ctx.on_success(self.refresh_job(profile_id), queue=IMPORTS_QUEUE)

    def video_url(self, external_id: str) -> str:
        return f"https://www.youtube.com/watch?v={quote(external_id, safe='')}"

    def video_lookups(self, external_ids: Sequence[str]) -> list[Job]:
        return [FetchNewYouTubeVideo(video_id=id) for id in external_ids]

    def search_job(self, profile_id: int, *, clicked: bool) -> Job:
        return related.FindRelatedYouTubeChannels(profile_id=profile_id, clicked=clicked)

    def rescore_job(self, profile_id: int) -> Job:
        return related.RecalculateRelatedChannelScores(profile_id=profile_id)

    async def search_capacity(self, ctx: Context, wanted: int, seconds: float) -> int:
        return min(wanted, await related.research_capacity(ctx, seconds))


platform = YouTube()
