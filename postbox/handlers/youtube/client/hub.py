"""A subscriber's side of WebSub: requests to the hub, and the signatures of its pushes."""

from __future__ import annotations

import hmac
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from postbox.config import Settings
from postbox.outbound.errors import Permanent, Retryable, Throttled
from postbox.outbound.transport import Reply, exchange

if TYPE_CHECKING:
    import aiohttp

OUTAGE_PAUSE = 60
MAX_REDIRECTS = 5
ALGORITHMS = ("sha1", "sha256", "sha384", "sha512")


def topic_of(channel_id: str) -> str:
    """The hub also accepts the polling address, without /xml, but then never delivers."""
    return f"https://www.youtube.com/xml/feeds/videos.xml?channel_id={channel_id}"


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    algorithm, _, digest = signature.strip().lower().partition("=")
    if algorithm not in ALGORITHMS or not digest.isascii():
        return False
    return hmac.compare_digest(hmac.digest(secret.encode(), body, algorithm).hex(), digest)


class Hub:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._session = session
        self._settings = settings.youtube

    async def request(self, mode: str, channel_id: str, callback: str, secret: str) -> None:
        """Ask to subscribe or unsubscribe. Success means only that the hub will come and verify."""
        form = {
            "hub.mode": mode,
            "hub.topic": topic_of(channel_id),
            "hub.callback": callback,
            "hub.verify": "async",
        }
        if mode == "subscribe":
            form |= {"hub.secret": secret, "hub.lease_seconds": str(self._settings.lease_seconds)}
        reply = await self._post(form)
        if reply.status in (429, 502, 503, 504):
            raise Throttled(
                f"the WebSub hub answers {reply.status}", reply.retry_after(OUTAGE_PAUSE)
            )
        if reply.status >= 500:
            raise Retryable(f"the WebSub hub answered {reply.status}")
        if reply.status >= 300:
            raise Permanent(f"the WebSub hub refused with {reply.status}")

    async def _post(self, form: dict[str, str]) -> Reply:
        """Post the form, following only the redirects that repeat a POST.

        After any other, a 200 would answer an empty GET.
        """
        url = self._settings.hub_url
        for _ in range(MAX_REDIRECTS):
            try:
                reply = await exchange(
                    self._session, "the WebSub hub", "POST", url, data=form, allow_redirects=False
                )
            except Retryable as error:
                raise Throttled(str(error), OUTAGE_PAUSE) from None
            if reply.status not in (307, 308):
                return reply
            moved = urljoin(url, reply.headers.get("Location", ""))
            if url.startswith("https:") and not moved.startswith("https:"):
                raise Permanent("the WebSub hub redirects to an address without TLS")
            url = moved
        raise Permanent("the WebSub hub redirects in a loop")
