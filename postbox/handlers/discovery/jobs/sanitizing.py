"""The weekly clearing of low-value profiles."""

from postbox import Context, Job
from postbox.handlers.discovery.store.sanitizing import (
    LowValueProfile,
    low_value_profiles,
    sanitize,
)

BATCH_SIZE = 1000


class SanitizeProfileBatch(Job):
    """Deactivate those of the profiles that are still unwatched, small and silent."""

    profile_ids: list[int]

    tries = 1
    timeout = 60

    async def handle(self, ctx: Context) -> int:
        async with ctx.transaction():
            return len(await sanitize(ctx.db, ctx.deps.settings.discovery, self.profile_ids))


class SanitizeProfiles(Job):
    """Queue a SanitizeProfileBatch for each thousand low-value profiles."""

    unique = True
    schedule = "0 4 * * 0"

    async def handle(self, ctx: Context) -> int:
        profiles = await low_value_profiles(ctx.db, ctx.deps.settings.discovery)
        await ctx.dispatch_many(batches_of(profiles))
        return len(profiles)


def batches_of(profiles: list[LowValueProfile]) -> list[SanitizeProfileBatch]:
    ids = [profile.id for profile in profiles]
    return [
        SanitizeProfileBatch(profile_ids=ids[at : at + BATCH_SIZE])
        for at in range(0, len(ids), BATCH_SIZE)
    ]
