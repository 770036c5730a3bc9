"""The made-up channels and videos that the stand-in serves."""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any


@dataclass(slots=True, kw_only=True)
class Video:
    id: str
    channel_id: str
    title: str
    published_at: datetime
    duration: str | None = "PT7M2S"
    starts_at: datetime | None = None  # of a premiere or stream, which is upcoming until then
    ends_at: datetime | None = None  # of a stream, which is live from its start until then
    views: int | None = 100
    likes: int | None = 10
    comments: int | None = 1
    in_api: bool = True
    in_feed: bool = True
    overrides: dict[str, Any] = field(default_factory=dict)  # replaces parts of its API item


@dataclass(slots=True, kw_only=True)
class Channel:
    id: str
    handle: str
    title: str
    description: str = ""
    keywords: str = ""
    country: str | None = None
    subscribers: int | None = 1000  # None: hidden
    views: int = 50_000
    username: str | None = None
    custom_name: str | None = None
    featured: list[str] = field(default_factory=list)
    playlists: list[str] = field(default_factory=list)
    uploads: list[Video] = field(default_factory=list)  # in the order of upload
    terminated: bool = False


def made_up_id(seed: str, size: int) -> str:
    return (
        base64.urlsafe_b64encode(hashlib.sha256(seed.encode()).digest()[:size]).decode().rstrip("=")
    )


class World:
    def __init__(self) -> None:
        self.now: Callable[[], datetime] = lambda: datetime.now(UTC)
        self.channels: dict[str, Channel] = {}
        self.videos: dict[str, Video] = {}

    def add_channel(self, handle: str, **fields: Any) -> Channel:
        channel = Channel(
            **{
                "id": f"UC{made_up_id(handle, 16)}",
                "handle": handle,
                "title": handle.title(),
                **fields,
            }
        )
        self.channels[channel.id] = channel
        return channel

    def add_video(self, channel: Channel, title: str = "A video", **fields: Any) -> Video:
        """Add a video without telling subscribers."""
        defaults = {
            "id": made_up_id(f"{channel.id}/{len(channel.uploads)}", 8),
            "published_at": self.now(),
        }
        video = Video(**{**defaults, "channel_id": channel.id, "title": title, **fields})
        channel.uploads.append(video)
        self.videos[video.id] = video
        return video

    def withdraw(self, video: Video) -> None:
        """Make a video private without telling subscribers, as YouTube often does not."""
        video.in_api = False
        video.in_feed = False

    def channel(self, channel_id: str) -> Channel | None:
        channel = self.channels.get(channel_id)
        return None if channel is None or channel.terminated else channel

    def find_channel(self, attribute: str, name: str) -> Channel | None:
        named = (
            c
            for c in self.channels.values()
            if (getattr(c, attribute) or "").lower() == name.lower()
        )
        return next((channel for channel in named if not channel.terminated), None)
