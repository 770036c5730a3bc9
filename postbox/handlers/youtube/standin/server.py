"""Puts the API, the site and the hub on one aiohttp application."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from postbox.handlers.youtube.standin import documents
from postbox.handlers.youtube.standin.api import DataApi
from postbox.handlers.youtube.standin.hub import Hub
from postbox.handlers.youtube.standin.world import Channel, Video, World

# On most days, every feed gives 404 for some hours of the European morning.
USUAL_FEED_OUTAGE = range(4, 8)


class YouTubeStandIn(World):
    def __init__(self) -> None:
        super().__init__()
        self.api = DataApi(self)
        self.hub = Hub(self)
        self.feed_requests = 0
        self.feed_outage: Collection[int] = ()  # hours of each UTC day
        self._planted: defaultdict[str, list[web.Response]] = defaultdict(list)
        self.app = web.Application(middlewares=[self._planted_first])
        self.app.cleanup_ctx.append(self.hub.lifespan)
        self.app.router.add_get("/youtube/v3/{resource}", self.api.handle)
        self.app.router.add_get("/feeds/videos.xml", self._feed)
        self.app.router.add_get("/c/{name}", self._page)
        self.app.router.add_get("/consent", self._consent)
        self.app.router.add_post("/subscribe", self.hub.handle)

    def settings(self, base_url: str) -> dict[str, str]:
        """The `[youtube]` settings that point at this server."""
        return {
            "api_key": self.api.key,
            "api_url": f"{base_url}/youtube/v3",
            "site_url": base_url,
            "hub_url": f"{base_url}/subscribe",
        }

    def answer_next(self, path: str, response: web.Response) -> None:
        """Give this response, once, in place of the usual one."""
        self._planted[path].append(response)

    async def publish(self, channel: Channel, title: str = "A video", **fields: Any) -> Video:
        """Add a video and push it to the channel's subscribers."""
        video = self.add_video(channel, title, **fields)
        await self.announce(video)
        return video

    async def announce(self, video: Video) -> list[int]:
        return await self.hub.deliver(video.channel_id, documents.push(video))

    async def delete(self, video: Video) -> list[int]:
        self.withdraw(video)
        return await self.hub.deliver(video.channel_id, documents.tombstone(video, self.now()))

    @web.middleware
    async def _planted_first(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        planted = self._planted.get(request.path)
        return planted.pop(0) if planted else await handler(request)

    async def _feed(self, request: web.Request) -> web.Response:
        self.feed_requests += 1
        channel = self.channel(request.query.get("channel_id", ""))
        if not channel or self.now().hour in self.feed_outage:
            return _not_found()
        return web.Response(body=documents.feed(channel), content_type="text/xml")

    async def _page(self, request: web.Request) -> web.Response:
        """Answers as to a visitor from the EU, who must have made a choice about cookies."""
        if "SOCS" not in request.cookies:
            raise web.HTTPFound("/consent")
        channel = self.find_channel("custom_name", request.match_info["name"])
        if not channel:
            return _not_found()
        return web.Response(text=documents.page(channel), content_type="text/html")

    async def _consent(self, request: web.Request) -> web.Response:
        return web.Response(text=documents.CONSENT_PAGE, content_type="text/html")


def _not_found() -> web.Response:
    return web.Response(
        status=404, text="<!DOCTYPE html><title>Error 404</title>", content_type="text/html"
    )
