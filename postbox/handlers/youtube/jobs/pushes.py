"""Receives the hub's pushes. Those that arrive while one commit is under way share the next."""

from dataclasses import dataclass
from enum import Enum, auto

from postbox import Postbox
from postbox.config import Settings
from postbox.database import Connection
from postbox.handlers.youtube.client.atom import Feed, MalformedFeed, parse_feed
from postbox.handlers.youtube.client.hub import is_signed
from postbox.handlers.youtube.jobs.intake import store_feeds
from postbox.handlers.youtube.store.subscriptions import Subscription, by_tokens


class Verdict(Enum):
    STORED = auto()
    UNKNOWN_CALLBACK = auto()
    UNSIGNED = auto()
    FORGED = auto()
    UNWANTED = auto()
    MALFORMED = auto()


@dataclass(slots=True, frozen=True, repr=False)
class Push:
    token: str
    signature: str | None
    body: bytes


class Inbox:
    def __init__(self, box: Postbox, settings: Settings) -> None:
        self._box = box
        self._settings = settings
        self._commits = box.shared_commits(self._store)

    async def receive(self, push: Push) -> Verdict:
        """Returns STORED only once the push is committed."""
        return await self._commits.submit(push)

    async def _store(self, connection: Connection, pushes: list[Push]) -> list[Verdict]:
        subscriptions = await by_tokens(connection, [push.token for push in pushes])
        read = [_read(push, subscriptions.get(push.token)) for push in pushes]
        if feeds := [result for result in read if isinstance(result, tuple)]:
            await store_feeds(self._box, connection, self._settings, feeds)
        return [Verdict.STORED if isinstance(result, tuple) else result for result in read]


def _read(push: Push, subscription: Subscription | None) -> tuple[int, Feed] | Verdict:
    if subscription is None:
        return Verdict.UNKNOWN_CALLBACK
    if push.signature is None:
        return Verdict.UNSIGNED
    if not is_signed(push.body, push.signature, subscription.secret):
        return Verdict.FORGED
    if not subscription.tracked:
        return Verdict.UNWANTED
    try:
        return subscription.profile_id, parse_feed(push.body, subscription.channel_id)
    except MalformedFeed:
        return Verdict.MALFORMED
