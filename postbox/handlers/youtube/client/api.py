"""The YouTube Data API. Every method is one request, and so one unit of quota."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from postbox.config import Settings
from postbox.handlers.youtube.client.atom import Entry, Feed
from postbox.handlers.youtube.client.resources import Channel, Video, parse_time, pick, text_at
from postbox.handlers.youtube.urls import VIDEO_ID
from postbox.outbound.errors import ClientError, Permanent, Retryable, Throttled
from postbox.outbound.transport import Reply, exchange

if TYPE_CHECKING:
    import aiohttp

IDS_PER_CALL = 50
CHANNEL_PARTS = "snippet,statistics,brandingSettings"
VIDEO_PARTS = "snippet,contentDetails,statistics,liveStreamingDetails"
BAD_KEY_PAUSE = 600
BUSY_PAUSE = 30

QUOTA_REASONS = {"quotaExceeded", "dailyLimitExceeded"}
BUSY_REASONS = {"rateLimitExceeded", "userRateLimitExceeded"}
KEY_REASONS = {"keyInvalid", "keyExpired", "accessNotConfigured", "ipRefererBlocked"}
# Google's gateway names itself when it refuses a key or a project, whatever the reason.
GATEWAY = "googleapis.com"
DAILY_LIMIT = re.compile(r"per ?day|1/d/", re.I)


class Refused(Permanent):
    def __init__(self, status: int, reasons: set[str]) -> None:
        super().__init__(f"YouTube refused the request: {status} {', '.join(sorted(reasons))}")
        self.reasons = reasons


class StalePageToken(Permanent):
    """The listing has to start again."""


class YouTubeApi:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._session = session
        self._settings = settings.youtube

    async def channels(self, ids: Sequence[str]) -> dict[str, Channel]:
        """Unknown and terminated channels are left out."""
        reply = await self._get(
            "channels", part=CHANNEL_PARTS, id=",".join(ids), maxResults=IDS_PER_CALL
        )
        return {
            item["id"]: Channel.from_item(item) for item in _identified(reply) if item["id"] in ids
        }

    async def channel_with_handle(self, handle: str) -> Channel | None:
        return await self._one_channel(forHandle=f"@{handle}")

    async def channel_of_user(self, name: str) -> Channel | None:
        return await self._one_channel(forUsername=name)

    async def videos(self, ids: Sequence[str]) -> dict[str, Video]:
        """Deleted and private videos are left out."""
        reply = await self._get("videos", part=VIDEO_PARTS, id=",".join(ids))
        return {item["id"]: Video.from_item(item) for item in _identified(reply)}

    async def statistics(self, ids: Sequence[str]) -> dict[str, Video]:
        """Counts and duration alone, from a quota of their own."""
        reply = await self._get(
            "videos:batchGetStats", part="id,statistics,contentDetails", id=",".join(ids)
        )
        return {item["id"]: Video.from_item(item) for item in _identified(reply)}

    async def playlist_owners(self, ids: Sequence[str]) -> dict[str, str | None]:
        reply = await self._get(
            "playlists", part="snippet", id=",".join(ids), maxResults=IDS_PER_CALL
        )
        return {item["id"]: text_at(item, "snippet", "channelId") for item in _identified(reply)}

    async def uploads(self, channel_id: str, page: str | None) -> tuple[list[str], str | None]:
        """Return one page of a channel's video ids, and the token of the next."""
        reply = await self._uploads_page(channel_id, "contentDetails", page)
        ids = [text_at(item, "contentDetails", "videoId") for item in _list_at(reply, "items")]
        return [video_id for video_id in ids if video_id], text_at(reply, "nextPageToken")

    async def latest_uploads(self, channel_id: str) -> Feed:
        """The first page of a channel's uploads, in the form of its feed."""
        reply = await self._uploads_page(channel_id, "snippet,contentDetails", None)
        entries = []
        for item in _list_at(reply, "items"):
            video_id = text_at(item, "contentDetails", "videoId") or ""
            published_at = parse_time(text_at(item, "contentDetails", "videoPublishedAt"))
            if VIDEO_ID.fullmatch(video_id):
                entries.append(Entry(video_id, text_at(item, "snippet", "title"), published_at))
        return Feed(entries, deleted=[])

    async def featured_channels(self, channel_id: str) -> list[str]:
        try:
            reply = await self._get("channelSections", part="contentDetails", channelId=channel_id)
        except Refused as error:
            if "channelNotFound" in error.reasons:
                return []
            raise
        lists = [
            _list_at(section, "contentDetails", "channels") for section in _list_at(reply, "items")
        ]
        return [
            featured for channels in lists for featured in channels if isinstance(featured, str)
        ]

    async def search_channels(self, words: str, count: int) -> list[str]:
        reply = await self._get("search", part="snippet", type="channel", q=words, maxResults=count)
        ids = [text_at(item, "id", "channelId") for item in _list_at(reply, "items")]
        return [channel_id for channel_id in ids if channel_id]

    async def _uploads_page(self, channel_id: str, part: str, page: str | None) -> dict[str, Any]:
        query = {"part": part, "playlistId": f"UU{channel_id[2:]}", "maxResults": IDS_PER_CALL}
        if page:
            query["pageToken"] = page
        try:
            return await self._get("playlistItems", **query)
        except Refused as error:
            if "playlistNotFound" in error.reasons:  # a channel without videos
                return {}
            if "invalidPageToken" in error.reasons:
                raise StalePageToken(str(error)) from None
            raise

    async def _one_channel(self, **selector: str) -> Channel | None:
        items = _identified(await self._get("channels", part=CHANNEL_PARTS, **selector))
        return Channel.from_item(items[0]) if items else None

    async def _get(self, resource: str, **query: object) -> dict[str, Any]:
        reply = await exchange(
            self._session,
            "the YouTube API",
            "GET",
            f"{self._settings.api_url.rstrip('/')}/{resource}",
            params=query,
            headers={"x-goog-api-key": self._settings.api_key},
            allow_redirects=False,
        )
        try:
            document = json.loads(reply.body)
        except ValueError:
            document = None
        if isinstance(pick(document, "error"), dict):
            raise _classify_error(reply, document["error"])
        # Anything but a real list must not pass for an empty one, which would mean "not found".
        if (
            reply.status != 200
            or not isinstance(document, dict)
            or not document.keys() & {"kind", "items", "pageInfo"}
        ):
            raise Retryable(
                f"the YouTube API answered {reply.status} with something other than its JSON"
            )
        return document


def _list_at(document: Any, *path: str) -> list[Any]:
    value = pick(document, *path)
    return value if isinstance(value, list) else []


def _identified(reply: dict[str, Any]) -> list[dict[str, Any]]:
    return [item for item in _list_at(reply, "items") if text_at(item, "id")]


def _classify_error(reply: Reply, error: dict[str, Any]) -> ClientError:
    """Only Google's reason codes are passed on: its messages can quote the key."""
    entries = _list_at(error, "errors") + _list_at(error, "details")
    reasons = {reason for entry in entries if (reason := text_at(entry, "reason"))}
    if reasons & QUOTA_REASONS or (reply.status == 429 and DAILY_LIMIT.search(str(error))):
        return Throttled("YouTube says that today's quota is spent")
    if reply.status == 429 or reasons & BUSY_REASONS:
        return Throttled("YouTube asks for fewer requests", reply.retry_after(BUSY_PAUSE))
    by_gateway = any(text_at(entry, "domain") == GATEWAY for entry in entries)
    if reasons & KEY_REASONS or reply.status == 401 or (by_gateway and reply.status < 500):
        return Throttled(
            f"YouTube refuses the API key ({', '.join(sorted(reasons))}): check youtube.api_key",
            BAD_KEY_PAUSE,
        )
    if 400 <= reply.status < 500:
        return Refused(reply.status, reasons)
    return Retryable(f"the YouTube API answered {reply.status} {', '.join(sorted(reasons))}")
