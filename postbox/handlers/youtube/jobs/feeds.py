"""Polling channel feeds, which finds the videos that no push has named."""

from datetime import timedelta

from postbox import Context, Held, Hold, Job
from postbox.handlers.refusals import holding
from postbox.handlers.youtube.client.atom import Feed
from postbox.handlers.youtube.client.site import YouTubeSite
from postbox.handlers.youtube.jobs.channels import no_such_channel
from postbox.handlers.youtube.jobs.intake import store_feeds
from postbox.handlers.youtube.jobs.quota import DATA, FEEDS, missing_key, one_call
from postbox.handlers.youtube.store.polls import Poll, due_polls, finish_poll, start_poll
from postbox.outbound.errors import Retryable

# A day and the usual outage of feeds. A channel that is unread for longer is worth a unit of quota.
LONGEST_UNREAD = timedelta(hours=30)


class PollYouTubeFeed(Job):
    """Store the videos in a channel's feed.

    The first poll announces none that were there before the import.
    """

    profile_id: int

    queue = "youtube-feeds"
    unique = True
    limits = (FEEDS,)

    async def handle(self, ctx: Context) -> None:
        poll = await start_poll(ctx.db, self.profile_id)
        if poll is None:
            raise no_such_channel(self.profile_id)
        feed = await _read_feed(ctx, poll) or await _read_uploads(ctx, poll)
        if feed is None:
            return  # The poll stays due. Only the API may say that a channel is gone.
        async with ctx.transaction() as connection:
            await store_feeds(
                ctx.box,
                connection,
                ctx.deps.settings,
                [(self.profile_id, feed)],
                poll.backlog_until,
            )
            await finish_poll(connection, self.profile_id)


async def _read_feed(ctx: Context, poll: Poll) -> Feed | None:
    """None while the feed is down, as all of them are for some hours on most days."""
    site: YouTubeSite = ctx.deps.client(YouTubeSite)
    try:
        with holding(FEEDS):
            return await site.feed(poll.channel_id)
    except Retryable as error:
        if not ctx.is_last_try:
            raise
        ctx.log.warning("%s", error)
        return None


async def _read_uploads(ctx: Context, poll: Poll) -> Feed | None:
    """Ask the API about a channel that was never read, or not for long, if there is quota."""
    was_read_lately = poll.polled_at and await ctx.now() - poll.polled_at < LONGEST_UNREAD
    if was_read_lately or missing_key(ctx.deps):
        return None
    try:
        async with one_call(ctx, DATA, "backfill") as api:
            return await api.latest_uploads(poll.channel_id)
    except Held:
        return None  # The feed will be back sooner than the budget.
    except Hold as hold:
        await ctx.box.limits.hold(hold.limit, hold.reason, hold.seconds)
        return None


class ScheduleYouTubeFeedPolls(Job):
    """Queue the due feed polls, stalest first, as many as the rate allows by the next run."""

    schedule = "*/5 * * * *"
    unique = True

    async def handle(self, ctx: Context) -> None:
        due = await due_polls(ctx.db, ctx.deps.settings, await ctx.available(FEEDS, within=300))
        await ctx.dispatch_many([PollYouTubeFeed(profile_id=profile_id) for profile_id in due])
