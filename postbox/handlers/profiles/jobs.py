"""Second chances for profiles that were deactivated as not found."""

from postbox import Context, Job, Postbox
from postbox.handlers import platforms
from postbox.handlers.profiles.store.profiles import identity_of, take_due_retries

RETRIES_PER_RUN = 5000


class RetryInactiveProfileScrape(Job):
    """Have a deactivated profile read again. Being found reactivates it."""

    profile_id: int

    queue = "profile-retry"
    tries = 1
    timeout = 60

    async def handle(self, ctx: Context) -> None:
        profile = await identity_of(ctx.db, self.profile_id)
        if profile:
            platforms.get(profile.platform).retry(ctx, self.profile_id, profile.handle)


class ScheduleInactiveProfileRetries(Job):
    """Queue a retry of each inactive profile whose wait is over."""

    queue = "profile-retry"
    schedule = "0 3 * * *"

    async def handle(self, ctx: Context) -> int:
        return await queue_due_retries(ctx.box)


async def queue_due_retries(box: Postbox) -> int:
    async with box.db.acquire() as connection, connection.transaction():
        due = await take_due_retries(connection, RETRIES_PER_RUN)
        await box.dispatch_many(
            [RetryInactiveProfileScrape(profile_id=id) for id in due], connection=connection
        )
    return len(due)
