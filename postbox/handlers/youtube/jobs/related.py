"""Finding related channels, among those that a channel features or that a search finds."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Self

from msgspec import Meta

from postbox import Context, Held, Job, Release
from postbox.handlers.discovery.store.keywords import top_keywords
from postbox.handlers.discovery.store.relations import relate, rescore
from postbox.handlers.imports.jobs import QUEUE as IMPORTS_QUEUE
from postbox.handlers.owners.store.owners import RecordId
from postbox.handlers.profiles.store.profiles import ensure_profiles
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.jobs.channels import no_such_channel, refresh_channels
from postbox.handlers.youtube.jobs.quota import (
    DATA,
    RESEARCH,
    SEARCH,
    YouTubeApiJob,
    one_call,
    per_call,
)
from postbox.handlers.youtube.store.channels import (
    channel_ids,
    open_searches,
    pending_channels,
    profiles_related_to,
    without_details,
)
from postbox.handlers.youtube.urls import CHANNEL_ID

QUEUE = "youtube-related-channels"
SEARCH_WORDS = 3
CLICK_RESERVE = 50
PENDING_PER_RUN = 1000


class FindRelatedYouTubeChannels(YouTubeApiJob):
    """Queue a look at the channels that this one features, or that its keywords find."""

    profile_id: int
    clicked: bool = False

    queue = QUEUE
    tries = 5
    timeout = 300
    # By both arguments, so that a routine search that waits for budget never swallows a click.
    unique = True
    unique_for = timedelta(hours=2)
    limits = (RESEARCH,)

    async def handle(self, ctx: Context) -> None:
        channel_id = (await channel_ids(ctx.db, [self.profile_id])).get(self.profile_id)
        if channel_id is None:
            raise no_such_channel(self.profile_id)
        featured = await ctx.step("featured", self._queue_featured, ctx, channel_id)
        if self.clicked:
            found = await ctx.step("search", self._search, ctx, "clicks")
        else:
            found = await ctx.step("search", self._try_search, ctx)
        await self._queue_candidates(ctx, found - featured - {channel_id}, featured=False)

    async def _queue_featured(self, ctx: Context, channel_id: str) -> set[str]:
        if not self.clicked and await _routine_units(ctx) <= 0:
            raise Release(3600, "what is left of today's backfill budget is kept for clicks")
        async with one_call(ctx, DATA, "backfill") as api:
            featured = set(await api.featured_channels(channel_id)) - {channel_id}
        await self._queue_candidates(ctx, featured, featured=True)
        return featured

    async def _try_search(self, ctx: Context) -> set[str]:
        """Search if the budget allows. It cannot serve every channel, so waiting would not help."""
        try:
            return await self._search(ctx, share=None)
        except Held:
            return set()

    async def _search(self, ctx: Context, share: str | None) -> set[str]:
        words = await top_keywords(ctx.db, self.profile_id, SEARCH_WORDS)
        if not words:
            return set()
        count = ctx.deps.settings.youtube.related_candidates
        async with one_call(ctx, SEARCH, share) as api:
            return set(await api.search_channels(" ".join(words), count))

    async def _queue_candidates(self, ctx: Context, ids: set[str], featured: bool) -> None:
        await ctx.dispatch_many(
            [
                ResolveRelatedChannelRelationship(
                    profile_id=self.profile_id, channel_id=channel_id, featured=featured
                )
                for channel_id in sorted(filter(CHANNEL_ID.fullmatch, ids))
            ],
            priority=10 if self.clicked else 0,
        )


class ResolveRelatedChannelRelationship(YouTubeApiJob):
    """Give a candidate a profile, and store its relation.

    With no budget left, its details and score come later.
    """

    profile_id: RecordId
    channel_id: Annotated[str, Meta(pattern=f"^{CHANNEL_ID.pattern}$(?!\\n)")]
    featured: bool = False

    queue = QUEUE
    tries = 5
    backoff = (60, 300, 600, 1800, 3600)
    chunk = IDS_PER_CALL
    chunk_wait = 2

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> None:
        profile_ids = await ensure_profiles(ctx.db, "youtube", [job.channel_id for job in jobs])
        candidates = defaultdict(list)
        for job in jobs:
            candidates[job.profile_id, job.featured].append(profile_ids[job.channel_id])
        unknown = await without_details(ctx.db, list(profile_ids.values()))
        try:
            with suppress(Held):
                await refresh_channels(ctx, unknown, "backfill")
        finally:
            for (profile_id, featured), related in candidates.items():
                await relate(ctx.db, ctx.deps.settings.discovery, profile_id, related, featured)


class ProcessPendingYouTubeImports(YouTubeApiJob):
    """Look up the discovered channels that still lack details, and have their relations scored."""

    queue = IMPORTS_QUEUE
    tries = 1
    timeout = 120
    schedule = "*/5 * * * *"

    async def handle(self, ctx: Context) -> None:
        calls = await ctx.available(DATA, share="backfill", within=300)
        pending = await pending_channels(ctx.db, min(calls * IDS_PER_CALL, PENDING_PER_RUN))
        for group in per_call(pending):
            await refresh_channels(ctx, group, "backfill")
            related = await profiles_related_to(ctx.db, group)
            await ctx.dispatch_many(
                [RecalculateRelatedChannelScores(profile_id=profile_id) for profile_id in related]
            )


class RecalculateRelatedChannelScores(Job):
    """Score a profile's relations to YouTube channels again."""

    profile_id: int

    queue = QUEUE
    tries = 1
    timeout = 120

    async def handle(self, ctx: Context) -> None:
        await rescore(ctx.db, ctx.deps.settings.discovery, self.profile_id, "youtube")


async def research_capacity(ctx: Context, seconds: float) -> int:
    """How many routine searches for related channels can be served in that time."""
    capacity = min(await ctx.available(RESEARCH, within=seconds), await _routine_units(ctx))
    return max(0, capacity - await open_searches(ctx.db))


async def _routine_units(ctx: Context) -> int:
    """The backfill budget, less a unit for each search that a click could still make."""
    backfill = await ctx.available(DATA, share="backfill", within=0)
    return backfill - min(await ctx.available(SEARCH, share="clicks", within=0), CLICK_RESERVE)
