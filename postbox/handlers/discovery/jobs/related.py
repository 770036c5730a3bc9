"""Relations across platforms, and when each platform looks for its own."""

from datetime import timedelta

from postbox import Context, Job
from postbox.handlers import platforms
from postbox.handlers.discovery.store.relations import (
    RECORD_SEARCH,
    find_related,
    profiles_with_outdated_relations,
    rescore,
    take_due_searches,
)
from postbox.handlers.platforms import PlatformName
from postbox.handlers.profiles.store.profiles import identity_of

HOUR = 3600


class RecalculateRelatedScores(Job):
    """Score a profile's stored relations again, on all platforms."""

    profile_id: int

    queue = "cross-platform-related"
    tries = 1
    timeout = 120

    async def handle(self, ctx: Context) -> int:
        return await rescore(ctx.db, ctx.deps.settings.discovery, self.profile_id)


class FindCrossPlatformRelatedProfiles(Job):
    """Match a profile with those of the other platforms."""

    profile_id: int

    queue = "cross-platform-related"
    tries = 3
    unique = True
    unique_for = timedelta(hours=1)

    async def handle(self, ctx: Context) -> int:
        own = await identity_of(ctx.db, self.profile_id)
        settings = ctx.deps.settings.discovery
        found = 0
        for name in platforms.NAMES:
            if own and name != own.platform:
                found += await find_related(ctx.db, settings, self.profile_id, name)
        return found


class ScheduleProfileRelatedCalculations(Job):
    """Queue the searches for related profiles that fit a profile's platform."""

    profile_id: int

    queue = "cross-platform-related"
    tries = 1
    timeout = 60
    unique = True

    async def handle(self, ctx: Context) -> None:
        profile = await identity_of(ctx.db, self.profile_id)
        if profile:
            ctx.on_success(RECORD_SEARCH, self.profile_id)
            for search in searches_for(self.profile_id, profile.platform):
                ctx.on_success(search)


class QueueRelatedSearches(Job):
    """Search for tracked profiles' relations, each weekly at most, and correct outdated scores."""

    queue = "cross-platform-related"
    unique = True
    schedule = "0 * * * *"

    async def handle(self, ctx: Context) -> None:
        most = ctx.deps.settings.discovery.searches_per_hour
        room = {
            platform.name: await platform.search_capacity(ctx, most, HOUR)
            for platform in platforms.every()
        }
        async with ctx.transaction(complete=True):
            outdated = await profiles_with_outdated_relations(ctx.db)
            await ctx.dispatch_many([RecalculateRelatedScores(profile_id=id) for id in outdated])
            for platform, limit in room.items():
                due = await take_due_searches(ctx.db, platform, limit)
                for index, profile_id in enumerate(due):
                    await ctx.dispatch_many(
                        searches_for(profile_id, platform), delay=HOUR * index / len(due)
                    )


def searches_for(profile_id: int, platform: PlatformName, *, clicked: bool = False) -> list[Job]:
    """The jobs that look for a profile's relations, on its own platform and on the others."""
    return [
        platforms.get(platform).search_job(profile_id, clicked=clicked),
        FindCrossPlatformRelatedProfiles(profile_id=profile_id),
    ]
