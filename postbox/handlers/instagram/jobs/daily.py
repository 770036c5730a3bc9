"""Queuing each active profile's scrape of the day."""

from itertools import groupby

from postbox import Context, Job
from postbox.handlers.instagram.jobs.scrape import InstagramScrape
from postbox.handlers.instagram.store.scrapes import due_scrapes

PRIORITIES = {"priority": 10, "tracked": 0, "discovered": -10}


class QueueInstagramDailyScrapes(Job):
    """Queue today's missing scrapes: priority profiles first, then the stalest."""

    unique = True
    timeout = 300
    schedule = "0 */2 * * *"

    async def handle(self, ctx: Context) -> int:
        due = await due_scrapes(
            ctx.db, InstagramScrape.__name__, ctx.deps.settings.collectors.daily_backlog
        )
        for rank, profiles in groupby(due, key=lambda profile: profile.rank):
            jobs = [InstagramScrape(username=profile.handle) for profile in profiles]
            await ctx.dispatch_many(jobs, priority=PRIORITIES[rank])
        return len(due)
