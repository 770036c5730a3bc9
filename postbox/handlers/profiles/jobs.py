"""Second chances for profiles that were deactivated as not found."""

from postbox import Context, Job, Postbox
from postbox.handlers.instagram.jobs.scrape import InstagramScrape
from postbox.handlers.profiles.store.profiles import identity_of, take_due_retries
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile

RETRIES_PER_RUN = 5000


class RetryInactiveProfileScrape(Job):
    """Have a deactivated profile read again. Being found reactivates it."""

    profile_id: int

    queue = "profile-retry"
    tries = 1
    timeout = 60

    async def handle(self, ctx: Context) -> None:
        match await identity_of(ctx.db, self.profile_id):
            case ("youtube", _):
                await ctx.dispatch(
                    RefreshSocialProfile(profile_id=self.profile_id), queue="imports-youtube"
                )
            case ("instagram", str(handle)):
                await ctx.dispatch(InstagramScrape(username=handle))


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
