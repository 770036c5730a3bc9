"""A WebSub hub like Google's: it verifies each request, grants five days, and signs with SHA-1."""

import hmac
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import aiohttp
from aiohttp import web

from postbox.handlers.youtube.standin.documents import TOPIC
from postbox.handlers.youtube.standin.world import World


@dataclass(slots=True, frozen=True)
class Subscription:
    callback: str
    secret: str
    expires_at: datetime

    def sign(self, body: bytes, algorithm: str = "sha1") -> dict[str, str]:
        digest = hmac.digest(self.secret.encode(), body, algorithm).hex()
        return {"X-Hub-Signature": f"{algorithm}={digest}"}


class Hub:
    def __init__(self, world: World) -> None:
        self.world = world
        self.lease_seconds = 432_000
        self.down = False
        # Verifying before the answer is the earliest that a hub may, and leaves a test nothing to
        # wait for.
        self.verifies_at_once = True
        self.requests: list[dict[str, str]] = []
        self._by_topic: defaultdict[str, dict[str, Subscription]] = defaultdict(dict)
        self._session: aiohttp.ClientSession

    async def lifespan(self, app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession() as self._session:
            yield

    def subscriptions(self, channel_id: str) -> list[Subscription]:
        return [
            s
            for s in self._by_topic[TOPIC + channel_id].values()
            if s.expires_at > self.world.now()
        ]

    async def handle(self, request: web.Request) -> web.Response:
        if self.down:
            return web.Response(status=503, text="Transient error", headers={"Retry-After": "120"})
        form = {name: str(value) for name, value in (await request.post()).items()}
        if form.get("hub.mode") not in ("subscribe", "unsubscribe") or not form.keys() >= {
            "hub.topic",
            "hub.callback",
        }:
            return web.Response(
                status=400, text="hub.mode, hub.topic and hub.callback are required"
            )
        self.requests.append(form)
        if self.verifies_at_once:
            await self.verify(form)
        return web.Response(status=202)

    async def verify(self, form: dict[str, str]) -> bool:
        mode = form["hub.mode"]
        topic = form["hub.topic"]
        callback = form["hub.callback"]
        challenge = str(secrets.randbits(64))
        query = {"hub.mode": mode, "hub.topic": topic, "hub.challenge": challenge}
        if mode == "subscribe":
            query["hub.lease_seconds"] = str(self.lease_seconds)
        try:
            async with self._session.get(callback, params=query, allow_redirects=False) as response:
                if response.status >= 300 or await response.read() != challenge.encode():
                    return False
        except aiohttp.ClientError:
            return False
        if mode == "subscribe":
            expires_at = self.world.now() + timedelta(seconds=self.lease_seconds)
            self._by_topic[topic][callback] = Subscription(
                callback, form.get("hub.secret", ""), expires_at
            )
        else:
            self._by_topic[topic].pop(callback, None)
        return True

    async def deny(self, channel_id: str, reason: str) -> None:
        query = {"hub.mode": "denied", "hub.topic": TOPIC + channel_id, "hub.reason": reason}
        for callback in self._by_topic.pop(TOPIC + channel_id):
            async with self._session.get(callback, params=query):
                pass

    async def deliver(self, channel_id: str, body: bytes) -> list[int]:
        """Push to each live subscriber once, and return their status codes."""
        statuses = []
        for subscription in self.subscriptions(channel_id):
            headers = {"Content-Type": "application/atom+xml", **subscription.sign(body)}
            async with self._session.post(
                subscription.callback, data=body, headers=headers
            ) as response:
                statuses.append(response.status)
        return statuses
