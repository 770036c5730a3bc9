"""Storing what a collector found, inside the transaction that completes its job."""

from datetime import UTC, datetime
from typing import Literal

from postbox import Context
from postbox.handlers.discovery.store.digest import digest_profiles
from postbox.handlers.imports.outcomes import record_outcomes
from postbox.handlers.imports.store.runs import Outcome as ItemOutcome
from postbox.handlers.instagram.jobs.related import RecalculateRelatedInstagramScores
from postbox.handlers.instagram.jobs.scrape import InstagramScrape, end_waiting
from postbox.handlers.instagram.results import BadResult, ScrapedProfile, check_times, known
from postbox.handlers.instagram.store import scrapes
from postbox.handlers.profiles.missing import report_not_found
from postbox.handlers.profiles.store.profiles import ProfileSnapshot, store_profile
from postbox.handlers.profiles.store.videos import VideoSnapshot, store_statistics, store_videos

Outcome = Literal["stored", "handle_taken"]


class InstagramDailyScrapeProcessor:
    def __init__(self, job: InstagramScrape, ctx: Context) -> None:
        self._job = job
        self._handle = job.username
        self._ctx = ctx

    async def process(self, result: ScrapedProfile) -> Outcome:
        db = self._ctx.db
        is_import = self._job.job_type == "watcher_import"
        now, holder_id, holder_account, awaited = await scrapes.handle_status(db, self._handle)
        check_times(result, now)
        if holder_account != result.id:
            if result.username.lower() != self._handle:
                raise BadResult(
                    f"`result.id` and `result.username` are not those of @{self._handle}."
                )
            if holder_id:
                await scrapes.release_handle(db, holder_id)
                if not (awaited or is_import or await scrapes.is_known(db, result.id)):
                    return "handle_taken"
        profile_id = await self._store(result, min(result.scraped_at or now, now).astimezone(UTC))
        if awaited:
            await end_waiting(self._ctx, self._handle, profile_id=profile_id)
        elif is_import:
            failed = await scrapes.items_failed_by(db, self._ctx.id, self._handle)
            await record_outcomes(
                self._ctx, [ItemOutcome(item_id, profile_id) for item_id in failed]
            )
        return "stored"

    async def process_not_found(self) -> None:
        if holder_id := (await scrapes.handle_status(self._ctx.db, self._handle)).holder_id:
            await report_not_found(self._ctx, [holder_id])
        await end_waiting(
            self._ctx, self._handle, reason=f"Instagram has no profile @{self._handle}"
        )

    async def _store(self, result: ScrapedProfile, scraped_at: datetime) -> int:
        db = self._ctx.db
        profile_id = await store_profile(db, _profile_snapshot(result, scraped_at))
        posts = _post_snapshots(result, profile_id)
        await store_videos(db, posts)
        # A page that lists a post without its counts has not observed them.
        counted = [post for post in posts if post.likes is not None or post.comments is not None]
        await store_statistics(db, counted, scraped_at)
        if await digest_profiles(db, [profile_id], result.links):
            await self._ctx.dispatch(RecalculateRelatedInstagramScores(profile_id=profile_id))
        return profile_id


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
            # PostgreSQL refuses offsets of 16 hours.
            published_at=post.taken_at and post.taken_at.astimezone(UTC),
            likes=known(post.like_count),
            comments=known(post.comment_count),
        )
        for post in result.posts or ()
    ]
