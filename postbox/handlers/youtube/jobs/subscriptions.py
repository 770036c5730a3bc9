"""Asking the hub to start, renew and end subscriptions."""

from postbox import Context, Job
from postbox.handlers.refusals import holding
from postbox.handlers.youtube.client.hub import Hub
from postbox.handlers.youtube.jobs.quota import WEBSUB
from postbox.handlers.youtube.store.subscriptions import (
    due_to_end,
    due_to_start,
    record_answer,
    record_request,
)
from postbox.outbound.deps import Deps
from postbox.outbound.errors import Permanent, Retryable


class WebSubJob(Job, abstract=True):
    """A job that needs an address that the hub can reach."""

    unique = True

    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        if deps.settings.http.public_url:
            return None
        return "no http.public_url, so feeds are polled instead"


class HubRequest(WebSubJob, abstract=True):
    profile_id: int

    queue = "websub"
    timeout = 120
    limits = (WEBSUB,)


class SubscribeYouTubeChannel(HubRequest):
    """Start or renew a tracked channel's subscription, unless it is in good order."""

    async def handle(self, ctx: Context) -> None:
        await _ask_hub(ctx, self.profile_id, "subscribe")


class UnsubscribeYouTubeChannel(HubRequest):
    """End the subscription of a channel that is no longer tracked."""

    async def handle(self, ctx: Context) -> None:
        await _ask_hub(ctx, self.profile_id, "unsubscribe")


class ScheduleYouTubeSubscriptions(WebSubJob):
    """Queue renewals, then new subscriptions, then endings, as far as the rate allows."""

    schedule = "*/5 * * * *"

    async def handle(self, ctx: Context) -> None:
        room = await ctx.available(WEBSUB, within=300)
        starting = await due_to_start(ctx.db, ctx.deps.settings.http.public_url, room)
        ending = await due_to_end(ctx.db, room - len(starting))
        await ctx.dispatch_many(
            [SubscribeYouTubeChannel(profile_id=profile_id) for profile_id in starting]
        )
        await ctx.dispatch_many(
            [UnsubscribeYouTubeChannel(profile_id=profile_id) for profile_id in ending]
        )


async def _ask_hub(ctx: Context, profile_id: int, mode: str) -> None:
    public_url = ctx.deps.settings.http.public_url
    subscription = await record_request(ctx.db, profile_id, mode, public_url)
    if subscription is None:
        return
    callback = f"{public_url.rstrip('/')}/websub/{subscription.token}"
    with holding(WEBSUB):
        try:
            await ctx.deps.client(Hub).request(
                mode, subscription.channel_id, callback, subscription.secret
            )
        except (Permanent, Retryable) as error:
            # The schedule asks again at growing intervals, and polls cover the channel meanwhile.
            ctx.log.warning("Could not %s channel %s: %s", mode, subscription.channel_id, error)
            await record_answer(ctx.db, profile_id, problem=str(error))
        else:
            await record_answer(ctx.db, profile_id)
