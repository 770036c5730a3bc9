"""Stores and announces the videos that a push or a poll names."""

from collections.abc import Sequence
from datetime import datetime

from postbox import Postbox
from postbox.config import Settings
from postbox.database import Connection
from postbox.handlers.mail.notify import notify_new_video
from postbox.handlers.profiles.store.videos import VideoSnapshot, mark_unavailable, store_videos
from postbox.handlers.youtube.client.atom import Feed
from postbox.handlers.youtube.jobs.videos import FetchNewYouTubeVideo, is_recent


async def store_feeds(
    box: Postbox,
    connection: Connection,
    settings: Settings,
    feeds: Sequence[tuple[int, Feed]],
    backlog_until: datetime | None = None,
) -> None:
    """Store what pushes or polls say, in the caller's transaction. This costs no quota."""
    named = [
        VideoSnapshot(
            profile_id=profile_id,
            external_id=e.video_id,
            title=e.title,
            published_at=e.published_at,
        )
        for profile_id, feed in feeds
        for e in feed.entries
    ]
    stored = await store_videos(connection, named)
    await mark_unavailable(
        connection, [(profile_id, video) for profile_id, feed in feeds for video in feed.deleted]
    )
    if backlog_until:
        stored = [
            video for video in stored if video.published_at and video.published_at > backlog_until
        ]
    for video in stored:
        if video.is_new and is_recent(video.published_at, video.first_seen_at, settings):
            await notify_new_video(
                box,
                connection,
                settings,
                profile_id=video.profile_id,
                external_id=video.external_id,
                title=video.title or "",
            )
    # An unavailable video that is named again may be public again.
    fetches = [
        FetchNewYouTubeVideo(video_id=v.external_id) for v in stored if v.is_new or not v.available
    ]
    if fetches:
        await box.dispatch_many(fetches, connection=connection)
