"""YouTube's budgets and rates, and the one way in which jobs reach its API."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from postbox import Context, Job, Limit
from postbox.handlers.refusals import holding
from postbox.handlers.youtube.client.api import IDS_PER_CALL, YouTubeApi
from postbox.handlers.youtube.store.planning import QUOTA_TIMEZONE
from postbox.outbound.deps import Deps

T = TypeVar("T")

DATA = "youtube-data"
SEARCH = "youtube-search"
STATS = "youtube-stats"
FEEDS = "youtube-feeds"
PAGES = "youtube-pages"
RESEARCH = "youtube-research"
WEBSUB = "websub"

LIMITS = {
    DATA: Limit(
        daily=10_000,
        timezone=QUOTA_TIMEZONE,
        shares={"pushes": 20, "refreshes": 30, "imports": 30, "backfill": 20},
    ),
    SEARCH: Limit(daily=100, timezone=QUOTA_TIMEZONE, shares={"clicks": 50}),
    STATS: Limit(daily=10_000, timezone=QUOTA_TIMEZONE, rate=600, per=60),
    FEEDS: Limit(rate=5, per=1),
    PAGES: Limit(rate=5, per=1),
    RESEARCH: Limit(rate=4, per=60),
    WEBSUB: Limit(rate=2, per=1),
}


class YouTubeApiJob(Job, abstract=True):
    """A job that waits until some host has the API key."""

    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        return missing_key(deps)


def missing_key(deps: Deps) -> str | None:
    if deps.settings.youtube.api_key:
        return None
    return "no YouTube API key: set YOUTUBE_API_KEY or youtube.api_key"


@asynccontextmanager
async def one_call(
    ctx: Context, budget: str, share: str | None = None
) -> AsyncIterator[YouTubeApi]:
    """Pay for one request, and give the client to make it with."""
    await ctx.spend(budget, share=share)
    with holding(budget):
        yield ctx.deps.client(YouTubeApi)


def per_call(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + IDS_PER_CALL] for start in range(0, len(items), IDS_PER_CALL))
