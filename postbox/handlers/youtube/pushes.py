"""Receives the hub's pushes. Those that arrive while one commit is under way share the next."""

import asyncio
from dataclasses import dataclass
from enum import Enum, auto

from postbox import Postbox
from postbox.clients.youtube.atom import Feed, MalformedFeed, parse_feed
from postbox.clients.youtube.hub import is_signed
from postbox.config import Settings
from postbox.creators.youtube.subscriptions import Subscription, by_tokens
from postbox.database import UNREACHABLE
from postbox.handlers.youtube.videos import take_in

MAX_GROUP = 200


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
        self._waiting: list[tuple[Push, asyncio.Future[Verdict]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def receive(self, push: Push) -> Verdict:
        """Returns STORED only once the push is committed."""
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        self._waiting.append((push, verdict))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await verdict

    async def _write_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:MAX_GROUP], self._waiting[MAX_GROUP:]
            await self._settle(group)

    async def _settle(self, group: list[tuple[Push, asyncio.Future[Verdict]]]) -> None:
        try:
            verdicts = await self._store([push for push, _ in group])
        except Exception as error:
            for member in group:
                if len(group) > 1 and not isinstance(error, UNREACHABLE):
                    await self._settle([member])  # so that one push cannot fail the others
                elif not member[1].done():
                    member[1].set_exception(error)
        else:
            for (_, future), verdict in zip(group, verdicts, strict=True):
                if not future.done():
                    future.set_result(verdict)

    async def _store(self, pushes: list[Push]) -> list[Verdict]:
        async with self._box.db.acquire() as connection:
            subscriptions = await by_tokens(connection, [push.token for push in pushes])
            read = [_read(push, subscriptions.get(push.token)) for push in pushes]
            if feeds := [result for result in read if isinstance(result, tuple)]:
                async with connection.transaction():
                    await take_in(self._box, connection, self._settings, feeds)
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
