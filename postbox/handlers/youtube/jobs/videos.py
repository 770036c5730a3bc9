"""Looks up the videos that a push or a poll named, fifty to a call."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Self

from msgspec import Meta

from postbox import Context, Release
from postbox.config import Settings
from postbox.handlers.profiles.store.videos import (
    VideoSnapshot,
    mark_unavailable,
    store_videos_with_statistics,
)
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.client.resources import Video
from postbox.handlers.youtube.jobs.quota import DATA, YouTubeApiJob, one_call
from postbox.handlers.youtube.store.channels import KnownVideo, known_videos, profiles_of_channels
from postbox.handlers.youtube.urls import VIDEO_ID

API_LAG = timedelta(hours=1)
LOOK_AGAIN_SECONDS = 300


class FetchNewYouTubeVideo(YouTubeApiJob):
    """Fill in a video that a push or a poll named."""

    video_id: Annotated[str, Meta(pattern=f"^{VIDEO_ID.pattern}$(?!\\n)")]

    tries = 3
    unique = True
    unique_for = 600
    chunk = IDS_PER_CALL
    chunk_wait = 60

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        ids = [job.video_id for job in jobs]
        async with one_call(ctx, DATA, "pushes") as api:
            found = await api.videos(ids)
        known = await known_videos(ctx.db, ids)
        owners = await profiles_of_channels(
            ctx.db, [video.channel_id or "" for video in found.values()]
        )
        snapshots = []
        for video in found.values():
            stored = known.get(video.id)
            profile_id = stored.profile_id if stored else owners.get(video.channel_id)
            if profile_id:
                snapshots.append(snapshot_of(video, profile_id))
        await store_videos_with_statistics(ctx.db, snapshots)
        absent = [video for video in known.values() if video.external_id not in found]
        awaited = await mark_absent(ctx, absent)
        not_yet = Release(LOOK_AGAIN_SECONDS, "the YouTube API does not know this video yet")
        return [not_yet if job.video_id in awaited else None for job in jobs]


async def mark_absent(ctx: Context, absent: Sequence[KnownVideo]) -> set[str]:
    """Mark the videos that the API left out as unavailable.

    Those so new that the API may lag are spared, and returned.
    """
    if not absent:
        return set()
    now = await ctx.now()
    awaited = {
        video.external_id
        for video in absent
        if video.counted_at is None
        and now - video.first_seen_at < API_LAG
        and is_recent(video.published_at, now, ctx.deps.settings)
    }
    await mark_unavailable(
        ctx.db, [(v.profile_id, v.external_id) for v in absent if v.external_id not in awaited]
    )
    return awaited


def is_recent(published_at: datetime | None, now: datetime, settings: Settings) -> bool:
    recent = timedelta(hours=settings.youtube.new_video_hours)
    return published_at is not None and now - published_at < recent


def snapshot_of(video: Video, profile_id: int) -> VideoSnapshot:
    return VideoSnapshot(
        profile_id=profile_id,
        external_id=video.id,
        title=video.title,
        published_at=video.published_at,
        duration_seconds=video.duration_seconds,
        upcoming=video.upcoming,
        starts_at=video.starts_at,
        views=video.views,
        likes=video.likes,
        comments=video.comments,
    )
