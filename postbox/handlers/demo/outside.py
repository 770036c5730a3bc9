"""The outside world of the demo: a stand-in on loopback for each service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from postbox.handlers.ai.standin.server import GeminiStandIn
from postbox.handlers.demo.cast import Creator
from postbox.handlers.instagram.standin import site as instagram
from postbox.handlers.matomo.standin import MatomoStandIn
from postbox.handlers.youtube.standin import USUAL_FEED_OUTAGE, YouTubeStandIn
from postbox.testing.mailbox import Mailbox, serve_mailbox
from postbox.testing.servers import serve


@dataclass
class Outside:
    mailbox: Mailbox
    youtube: YouTubeStandIn = field(default_factory=YouTubeStandIn)
    gemini: GeminiStandIn = field(default_factory=GeminiStandIn)
    matomo: MatomoStandIn = field(default_factory=MatomoStandIn)
    accounts: dict[str, instagram.Account] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def add(self, creator: Creator, now: datetime) -> tuple[str, list[str]]:
        """Put a creator on their platform as they are today.

        Returns its ids for them and for their posts.
        """
        return (
            self._add_channel(creator, now)
            if creator.on_youtube
            else self._add_account(creator, now)
        )

    def _add_channel(self, creator: Creator, now: datetime) -> tuple[str, list[str]]:
        channel = self.youtube.add_channel(
            creator.handle,
            title=creator.name,
            description=creator.bio,
            subscribers=creator.followers[-1],
            views=0,
        )
        for episode, post in enumerate(creator.posts, 1):
            views, likes, comments = post.counts(now)
            channel.views += views
            self.youtube.add_video(
                channel,
                f"Episode {episode}",
                published_at=post.published_at,
                views=views,
                likes=likes,
                comments=comments,
            )
        return channel.id, [video.id for video in channel.uploads]

    def _add_account(self, creator: Creator, now: datetime) -> tuple[str, list[str]]:
        account = self.accounts[creator.handle] = instagram.Account(
            id=str(9000 + len(self.accounts)),
            username=creator.handle,
            full_name=creator.name,
            biography=creator.bio,
            followers=creator.followers[-1],
        )
        for post in creator.posts:
            _, likes, comments = post.counts(now)
            account.posts.append(
                instagram.Post(
                    id=str(post.number), taken_at=post.published_at, likes=likes, comments=comments
                )
            )
        return account.id, [post.id for post in account.posts]


@asynccontextmanager
async def open_outside() -> AsyncIterator[Outside]:
    async with serve_mailbox() as mailbox:
        outside = Outside(mailbox)
        outside.youtube.feed_outage = USUAL_FEED_OUTAGE
        async with (
            serve(outside.youtube.app) as youtube_url,
            serve(outside.gemini.app) as gemini_url,
            serve(outside.matomo.app) as matomo_url,
        ):
            outside.settings = {
                "youtube": outside.youtube.settings(youtube_url),
                "gemini": outside.gemini.settings(gemini_url),
                "matomo": {"url": matomo_url},
                "mail": {"host": "127.0.0.1", "port": mailbox.port, "security": "none"},
                "collectors": {"pace": 0},
                # Stand-ins need no sparing, and the tour should not take minutes.
                "limits": {
                    name: {"rate": 100, "per": 1}
                    for name in ("ai-detection", "youtube-research", "websub", "youtube-feeds")
                },
            }
            yield outside
