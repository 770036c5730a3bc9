"""Related profiles on Instagram and across platforms, and when to look for them on both."""

from datetime import timedelta

from postbox import Context, Job
from postbox.handlers.discovery.store.relations import (
    find_related,
    profiles_with_outdated_relations,
    record_search,
    rescore,
    take_due_searches,
)
from postbox.handlers.profiles.store.profiles import identity_of
from postbox.handlers.profiles.urls import Platform
from postbox.handlers.youtube.jobs.related import FindRelatedYouTubeChannels, research_capacity

HOUR = 3600


class FindRelatedInstagramProfiles(Job):
    """Find Instagram profiles that share links, a name or rare keywords with this one."""

    profile_id: int

    queue = "instagram-related-profiles"
    tries = 3
    unique = True
    unique_for = timedelta(hours=1)

    async def handle(self, ctx: Context) -> int:
        return await find_related(ctx.db, ctx.deps.settings.discovery, self.profile_id, "instagram")


class RecalculateRelatedInstagramScores(Job):
    """Score a profile's stored relations again, with both platforms."""

    profile_id: int

    queue = "instagram-related-profiles"
    tries = 1
    timeout = 120

    async def handle(self, ctx: Context) -> int:
        return await rescore(ctx.db, ctx.deps.settings.discovery, self.profile_id)


class FindCrossPlatformRelatedProfiles(Job):
    """Match a profile with those of the other platform."""

    profile_id: int

    queue = "cross-platform-related"
    tries = 3
    unique = True
    unique_for = timedelta(hours=1)

    async def handle(self, ctx: Context) -> int:
        own = await identity_of(ctx.db, self.profile_id)
        other: Platform = "youtube" if own and own.platform == "instagram" else "instagram"
        return await find_related(ctx.db, ctx.deps.settings.discovery, self.profile_id, other)


class ScheduleProfileRelatedCalculations(Job):
    """Queue the searches for related profiles that fit a profile's platform."""

    profile_id: int

    queue = "cross-platform-related"
    tries = 1
    timeout = 60
    unique = True

    async def handle(self, ctx: Context) -> None:
        async with ctx.transaction(complete=True):
            if platform := await record_search(ctx.db, self.profile_id):
                await ctx.dispatch_many(searches_for(self.profile_id, platform))


class QueueRelatedSearches(Job):
    """Look for the relations of tracked profiles again, each once a week at most, and correct outdated scores."""

    queue = "cross-platform-related"
    unique = True
    schedule = "0 * * * *"

    async def handle(self, ctx: Context) -> None:
        most = ctx.deps.settings.discovery.searches_per_hour
        room: dict[Platform, int] = {
            "instagram": most,
            "youtube": min(most, await research_capacity(ctx, HOUR)),
        }
        async with ctx.transaction(complete=True):
            outdated = await profiles_with_outdated_relations(ctx.db)
            await ctx.dispatch_many(
                [RecalculateRelatedInstagramScores(profile_id=id) for id in outdated]
            )
            for platform, limit in room.items():
                due = await take_due_searches(ctx.db, platform, limit)
                for index, profile_id in enumerate(due):
                    await ctx.dispatch_many(
                        searches_for(profile_id, platform), delay=HOUR * index / len(due)
                    )


def searches_for(profile_id: int, platform: Platform, *, clicked: bool = False) -> list[Job]:
    across = FindCrossPlatformRelatedProfiles(profile_id=profile_id)
    if platform == "youtube":
        return [FindRelatedYouTubeChannels(profile_id=profile_id, clicked=clicked), across]
    return [FindRelatedInstagramProfiles(profile_id=profile_id), across]
