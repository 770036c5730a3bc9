"""Channels and videos from the Data API's JSON.

A field that is absent or odd becomes None, and spoils nothing else.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import msgspec

COUNT = re.compile(r"[0-9]{1,18}")
SECONDS = re.compile(r"([0-9]{1,10})(?:\.[0-9]+)?s")


def pick(item: Any, *path: str) -> Any:
    for key in path:
        item = item.get(key) if isinstance(item, dict) else None
    return item


def text_at(item: Any, *path: str) -> str | None:
    value = pick(item, *path)
    return value if isinstance(value, str) else None


def count_at(item: Any, *path: str) -> int | None:
    digits = str(pick(item, *path))
    return int(digits) if COUNT.fullmatch(digits) else None


def parse_time(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def parse_duration(text: str | None) -> int | None:
    """Seconds, from "PT7M2S" or "422s". None for a stream or a premiere that has not ended."""
    if match := SECONDS.fullmatch(text or ""):
        text = f"PT{match[1]}S"
    try:
        seconds = int(msgspec.convert(text, timedelta).total_seconds())
    except msgspec.ValidationError:
        return None
    return seconds if 0 < seconds < 2**31 else None


@dataclass(slots=True, frozen=True)
class Channel:
    id: str
    handle: str | None
    title: str | None
    description: str | None
    avatar_url: str | None
    country: str | None
    keywords: str | None
    subscribers: int | None
    videos: int | None
    views: int | None

    @classmethod
    def from_item(cls, item: dict[str, Any]) -> Self:
        hidden = pick(item, "statistics", "hiddenSubscriberCount") is True
        custom_url = text_at(item, "snippet", "customUrl") or ""
        return cls(
            id=item["id"],
            handle=custom_url[1:] if custom_url.startswith("@") else None,
            title=text_at(item, "snippet", "title"),
            description=text_at(item, "snippet", "description"),
            avatar_url=text_at(item, "snippet", "thumbnails", "default", "url"),
            country=text_at(item, "snippet", "country"),
            keywords=text_at(item, "brandingSettings", "channel", "keywords"),
            subscribers=None if hidden else count_at(item, "statistics", "subscriberCount"),
            videos=count_at(item, "statistics", "videoCount"),
            views=count_at(item, "statistics", "viewCount"),
        )


@dataclass(slots=True, frozen=True)
class Video:
    id: str
    channel_id: str | None
    title: str | None
    published_at: datetime | None
    duration_seconds: int | None
    upcoming: bool | None  # a premiere or stream that has not begun; batchGetStats does not say
    starts_at: datetime | None
    views: int | None
    likes: int | None
    comments: int | None

    @classmethod
    def from_item(cls, item: dict[str, Any]) -> Self:
        broadcast = text_at(item, "snippet", "liveBroadcastContent")
        return cls(
            id=item["id"],
            channel_id=text_at(item, "snippet", "channelId"),
            title=text_at(item, "snippet", "title"),
            published_at=parse_time(text_at(item, "snippet", "publishedAt")),
            duration_seconds=parse_duration(text_at(item, "contentDetails", "duration")),
            upcoming=None if broadcast is None else broadcast == "upcoming",
            starts_at=parse_time(text_at(item, "liveStreamingDetails", "scheduledStartTime")),
            views=count_at(item, "statistics", "viewCount"),
            likes=count_at(item, "statistics", "likeCount"),
            comments=count_at(item, "statistics", "commentCount"),
        )
