"""Polling channel feeds: the safety net under pushes, and their stand-in where there is no public URL."""

from postbox import Context, Job
from postbox.clients.youtube.site import YouTubeSite
from postbox.creators.youtube.polls import due_polls, finish_poll, start_poll
from postbox.handlers.refusals import holding
from postbox.handlers.youtube.channels import no_such_channel
from postbox.handlers.youtube.quota import FEEDS
from postbox.handlers.youtube.videos import take_in


class PollYouTubeFeed(Job):
    """Store the videos in a channel's feed. The first poll announces none that were there before the import."""

    profile_id: int

    queue = "youtube-feeds"
    unique = True
    limits = (FEEDS,)

    async def handle(self, ctx: Context) -> None:
        poll = await start_poll(ctx.db, self.profile_id)
        if poll is None:
            raise no_such_channel(self.profile_id)
        with holding(FEEDS):
            feed = await ctx.deps.client(YouTubeSite).feed(poll.channel_id)
        if feed is None:
            return  # Healthy feeds give 404s too. Only the API may say that a channel is gone.
        async with ctx.transaction() as connection:
            await take_in(
                ctx.box,
                connection,
                ctx.deps.settings,
                [(self.profile_id, feed)],
                poll.backlog_until,
            )
            await finish_poll(connection, self.profile_id)


class ScheduleYouTubeFeedPolls(Job):
    """Queue the feed polls that are due, stalest first, as many as the rate allows before the next run."""

    schedule = "*/5 * * * *"
    unique = True

    async def handle(self, ctx: Context) -> None:
        due = await due_polls(ctx.db, ctx.deps.settings, await ctx.available(FEEDS, within=300))
        await ctx.dispatch_many([PollYouTubeFeed(profile_id=profile_id) for profile_id in due])
