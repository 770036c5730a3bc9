"""Storing what a collector found, inside the transaction that completes its job."""

from datetime import datetime
from typing import Literal

from postbox import Context
from postbox.creators import scrapes
from postbox.creators.digest import digest_profiles
from postbox.creators.links import settle_waiting_links
from postbox.creators.profiles import ProfileSnapshot, record_not_found, store_profile
from postbox.creators.videos import VideoSnapshot, store_videos_with_statistics
from postbox.handlers.discovery.links import ImportContactLinkProfile
from postbox.handlers.imports.outcomes import finish_instagram_items
from postbox.handlers.instagram.jobs import InstagramScrape, tell_those_waiting
from postbox.handlers.instagram.results import BadResult, ScrapedProfile, check_times, known

Outcome = Literal["stored", "handle_taken"]


class InstagramDailyScrapeProcessor:
    def __init__(self, job: InstagramScrape, ctx: Context) -> None:
        self._job, self._handle, self._ctx = job, job.username, ctx

    async def process(self, result: ScrapedProfile) -> Outcome:
        db, now = self._ctx.db, await self._ctx.now()
        check_times(result, now)
        holder = await scrapes.holder_of(db, self._handle)
        awaited = await scrapes.is_awaited(db, self._handle)
        if holder is None or holder.external_id != result.id:
            if result.username.lower() != self._handle:
                raise BadResult(f"`result.id` and `result.username` are not those of @{self._handle}.")
            if holder:
                await scrapes.release_handle(db, holder.id)
            if holder and not awaited and self._job.job_type == "daily_scrape":
                return "handle_taken"
        profile_id = await self._store(result, min(result.scraped_at or now, now))
        if awaited:
            await self._hand_to_those_waiting(profile_id)
        return "stored"

    async def process_not_found(self) -> None:
        if holder := await scrapes.holder_of(self._ctx.db, self._handle):
            await record_not_found(self._ctx.db, [holder.id])
        await tell_those_waiting(self._ctx, self._handle, f"Instagram has no profile @{self._handle}")

    async def _store(self, result: ScrapedProfile, scraped_at: datetime) -> int:
        db = self._ctx.db
        profile_id = await store_profile(db, _profile_snapshot(result, scraped_at))
        await store_videos_with_statistics(db, _post_snapshots(result, profile_id), scraped_at)
        await digest_profiles(db, [profile_id], result.links or ())
        return profile_id

    async def _hand_to_those_waiting(self, profile_id: int) -> None:
        for link in await settle_waiting_links(self._ctx.db, self._handle, profile_id):
            if link.state == "approved":
                await self._ctx.dispatch(ImportContactLinkProfile(link_id=link.id))
        await finish_instagram_items(self._ctx, self._handle, profile_id=profile_id)


def _profile_snapshot(result: ScrapedProfile, scraped_at: datetime) -> ProfileSnapshot:
    return ProfileSnapshot(
        platform="instagram",
        external_id=result.id,
        handle=result.username,
        title=result.full_name,
        description=result.biography,
        is_private=result.is_private,
        followers=known(result.follower_count),
        following=known(result.following_count),
        post_count=known(result.media_count),
        observed_at=scraped_at,
    )


def _post_snapshots(result: ScrapedProfile, profile_id: int) -> list[VideoSnapshot]:
    return [
        VideoSnapshot(
            profile_id=profile_id,
            external_id=post.id,
            code=post.code,
            title=post.caption,
            published_at=post.taken_at,
            likes=known(post.like_count),
            comments=known(post.comment_count),
        )
        for post in result.posts or ()
    ]
