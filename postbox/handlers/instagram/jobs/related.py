"""Finding and scoring an Instagram profile's relations."""

from datetime import timedelta

from postbox import Context, Job
from postbox.handlers.discovery.jobs.related import RecalculateRelatedScores
from postbox.handlers.discovery.store.relations import find_related

QUEUE = "instagram-related-profiles"


class FindRelatedInstagramProfiles(Job):
    """Find Instagram profiles that share links, a name or rare keywords with this one."""

    profile_id: int

    queue = QUEUE
    tries = 3
    unique = True
    unique_for = timedelta(hours=1)

    async def handle(self, ctx: Context) -> int:
        return await find_related(ctx.db, ctx.deps.settings.discovery, self.profile_id, "instagram")


class RecalculateRelatedInstagramScores(RecalculateRelatedScores):
    """Score an Instagram profile's stored relations again, on all platforms."""

    queue = QUEUE
