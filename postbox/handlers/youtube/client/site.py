"""What youtube.com gives without a key: channel feeds and channel pages."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import quote

from postbox.config import Settings
from postbox.handlers.youtube.client.atom import Feed, MalformedFeed, parse_feed
from postbox.outbound.errors import Retryable, Throttled
from postbox.outbound.transport import exchange

if TYPE_CHECKING:
    import aiohttp

BUSY_PAUSE = 300
# Without this cookie, visitors from the EU get a consent page in place of a channel's.
CONSENT_COOKIE = {"Cookie": "SOCS=CAI"}
CONSENT_FORM = b"//consent.youtube.com/save"
LINK_TAG = re.compile(rb"<link\s[^<>]{1,500}>", re.I)
CANONICAL = re.compile(rb"""\brel=["']?canonical\b""", re.I)
CHANNEL_HREF = re.compile(rb"""\bhref=["']?[^"'\s]*/channel/(UC[\w-]{22})(?![\w-])""")


class YouTubeSite:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._session = session
        self._url = settings.youtube.site_url.rstrip("/")

    async def feed(self, channel_id: str) -> Feed | None:
        """None on a 404, which healthy channels also get now and then."""
        document = await self._get(f"/feeds/videos.xml?channel_id={quote(channel_id, safe='')}")
        try:
            return None if document is None else parse_feed(document, channel_id)
        except MalformedFeed as error:
            raise Retryable(f"YouTube's feed could not be read: {error}") from None

    async def channel_behind(self, custom_name: str) -> str | None:
        """The channel id in the canonical link of /c/name.

        Other ids on the page belong to other channels.
        """
        page = await self._get(f"/c/{quote(custom_name, safe='')}") or b""
        for tag in LINK_TAG.findall(page):
            if CANONICAL.search(tag) and (href := CHANNEL_HREF.search(tag)):
                return href[1].decode()
        if CONSENT_FORM in page:
            raise Retryable(
                f"YouTube shows a consent page in place of /c/{custom_name}: "
                "import the channel by its @handle"
            )
        return None

    async def _get(self, path: str) -> bytes | None:
        reply = await exchange(
            self._session, "YouTube", "GET", self._url + path, headers=CONSENT_COOKIE
        )
        if reply.status in (404, 410):
            return None
        if reply.status == 429:
            raise Throttled("YouTube asks for fewer requests", reply.retry_after(BUSY_PAUSE))
        if reply.status != 200:
            raise Retryable(f"YouTube answered {reply.status}")
        return reply.body
