"""The Data API, with its own count of each quota."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date
from html import escape
from zoneinfo import ZoneInfo

from aiohttp import web

from postbox.handlers.youtube.standin import documents
from postbox.handlers.youtube.standin.documents import Json
from postbox.handlers.youtube.standin.world import Video, World

Query = Mapping[str, str]

PACIFIC = ZoneInfo("America/Los_Angeles")
BUCKETS = {"search": "search", "videos:batchGetStats": "stats"}
PAGE_PREFIX = "page-"


class ApiError(Exception):
    def __init__(
        self, code: int, reason: str, message: str, domain: str = "global", **more: object
    ) -> None:
        errors = [{"domain": domain, "reason": reason, "message": message}]
        self.response = web.json_response(
            {"error": {"code": code, "message": message, "errors": errors, **more}}, status=code
        )


class DataApi:
    def __init__(self, world: World) -> None:
        self.world = world
        self.key = "stand-in-key"
        self.suspended = False
        self.quota = {"data": 10_000, "search": 100, "stats": 10_000}
        self.spent: Counter[tuple[date, str]] = Counter()  # by Pacific day and bucket
        self.calls: Counter[str] = Counter()
        self.over_quota = 0
        self._resources: dict[str, Callable[[Query], Json]] = {
            "channels": self._channels,
            "videos": self._video_details,
            "videos:batchGetStats": self._statistics,
            "playlists": self._playlists,
            "playlistItems": self._playlist_items,
            "channelSections": self._sections,
            "search": self._search,
        }

    def units(self, bucket: str = "data") -> int:
        return sum(units for (_, name), units in self.spent.items() if name == bucket)

    async def handle(self, request: web.Request) -> web.Response:
        resource = request.match_info["resource"]
        if resource not in self._resources:
            raise web.HTTPNotFound
        self.calls[resource] += 1
        try:
            self._check_key(request.headers.get("x-goog-api-key", request.query.get("key")))
            self._charge(BUCKETS.get(resource, "data"))
            if "part" not in request.query:
                raise ApiError(
                    400, "missingRequiredParameter", "No part was given.", "youtube.parameter"
                )
            reply = self._resources[resource](request.query)
        except ApiError as error:
            return error.response
        if "items" in reply:
            parts = {"kind", "id", *request.query["part"].split(",")}
            reply["items"] = [
                {k: v for k, v in item.items() if k in parts} for item in reply["items"]
            ]
        return web.json_response(reply)

    def _check_key(self, key: str | None) -> None:
        if key != self.key:
            raise ApiError(
                400,
                "badRequest",
                "API key not valid.",
                status="INVALID_ARGUMENT",
                details=[_error_info("API_KEY_INVALID")],
            )
        if self.suspended:
            raise ApiError(
                403,
                "forbidden",
                f"The consumer 'api_key:{key}' is suspended.",
                status="PERMISSION_DENIED",
                details=[_error_info("CONSUMER_SUSPENDED")],
            )

    def _charge(self, bucket: str) -> None:
        today = self.world.now().astimezone(PACIFIC).date()
        if self.spent[today, bucket] < self.quota[bucket]:
            self.spent[today, bucket] += 1
            return
        self.over_quota += 1
        if bucket == "search":
            metadata = {
                "quota_limit": "defaultSearchListPerDayPerProject",
                "quota_unit": "1/d/{project}",
            }
            message = "Quota exceeded for 'Search Queries per day'."
            raise ApiError(
                429,
                "rateLimitExceeded",
                message,
                status="RESOURCE_EXHAUSTED",
                details=[{"metadata": metadata}],
            )
        raise ApiError(
            403,
            "quotaExceeded",
            'You have exceeded your <a href="/quota">quota</a>.',
            "youtube.quota",
        )

    def _channels(self, query: Query) -> Json:
        if len(query.keys() & {"id", "forHandle", "forUsername"}) != 1:
            raise ApiError(
                400, "incompatibleParameters", "Give exactly one filter.", "youtube.parameter"
            )
        if "id" in query:
            found = [self.world.channel(channel_id) for channel_id in _ids(query)]
        elif "forHandle" in query:
            found = [self.world.find_channel("handle", query["forHandle"].removeprefix("@"))]
        else:
            found = [self.world.find_channel("username", query["forUsername"])]
        reply = _listing(
            "channel", [documents.channel_item(channel) for channel in found if channel]
        )
        if not reply["items"]:
            del reply["items"]
        return reply

    def _videos(self, query: Query) -> list[Video]:
        found = map(self.world.videos.get, _ids(query))
        return [
            video
            for video in found
            if video and video.in_api and self.world.channel(video.channel_id)
        ]

    def _video_details(self, query: Query) -> Json:
        now = self.world.now()
        return _listing("video", [documents.video_item(one, now) for one in self._videos(query)])

    def _statistics(self, query: Query) -> Json:
        now = self.world.now()
        items = [documents.statistics_item(video, now) for video in self._videos(query)]
        return {"kind": "youtube#batchGetStatsResponse", "etag": "stand-in", "items": items}

    def _playlists(self, query: Query) -> Json:
        wanted = _ids(query)
        items = [
            {"kind": "youtube#playlist", "id": playlist, "snippet": {"channelId": channel.id}}
            for channel in self.world.channels.values()
            for playlist in channel.playlists
            if playlist in wanted
        ]
        return _listing("playlist", items[: _page_size(query)])

    def _playlist_items(self, query: Query) -> Json:
        channel = self.world.channel(f"UC{query.get('playlistId', '')[2:]}")
        if not channel or not channel.uploads:
            raise ApiError(404, "playlistNotFound", "No such playlist.", "youtube.playlistItem")
        token = query.get("pageToken", f"{PAGE_PREFIX}0")
        if not token.startswith(PAGE_PREFIX):
            raise ApiError(
                400, "invalidPageToken", "The page token is invalid.", "youtube.parameter"
            )
        start = int(token.removeprefix(PAGE_PREFIX))
        end = start + _page_size(query)
        items = [
            {
                "kind": "youtube#playlistItem",
                "id": f"item-{video.id}",
                "snippet": {"title": video.title},
                "contentDetails": {
                    "videoId": video.id,
                    "videoPublishedAt": documents.timestamp(video.published_at),
                },
            }
            for video in channel.uploads[::-1][start:end]
        ]
        more = {"nextPageToken": f"{PAGE_PREFIX}{end}"} if end < len(channel.uploads) else {}
        return _listing("playlistItem", items) | more

    def _sections(self, query: Query) -> Json:
        channel = self.world.channel(query.get("channelId", ""))
        if not channel:
            raise ApiError(404, "channelNotFound", "No such channel.", "youtube.channelSection")
        section = {
            "kind": "youtube#channelSection",
            "id": f"{channel.id}.featured",
            "snippet": {"type": "multipleChannels", "channelId": channel.id},
            "contentDetails": {"channels": channel.featured},
        }
        return {
            "kind": "youtube#channelSectionListResponse",
            "items": [section] if channel.featured else [],
        }

    def _search(self, query: Query) -> Json:
        words = query.get("q", "").lower().replace("|", " ").split()
        items = [
            {
                "kind": "youtube#searchResult",
                "id": {"kind": "youtube#channel", "channelId": channel.id},
                "snippet": {"channelId": channel.id, "title": escape(channel.title)},
            }
            for channel in self.world.channels.values()
            if any(
                word in f"{channel.title} {channel.description} {channel.keywords}".lower()
                for word in words
            )
        ]
        return _listing("search", items[: _page_size(query)])


def _error_info(reason: str) -> Json:
    return {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": reason,
        "domain": "googleapis.com",
    }


def _ids(query: Query) -> list[str]:
    ids = query.get("id", "").split(",")
    if len(ids) > 50:
        raise ApiError(400, "invalidFilters", "At most 50 ids.", "youtube.parameter")
    return ids


def _page_size(query: Query) -> int:
    return min(int(query.get("maxResults", 5)), 50)


def _listing(kind: str, items: list[Json]) -> Json:
    page_info = {"totalResults": len(items), "resultsPerPage": len(items)}
    return {
        "kind": f"youtube#{kind}ListResponse",
        "etag": "stand-in",
        "pageInfo": page_info,
        "items": items,
    }
