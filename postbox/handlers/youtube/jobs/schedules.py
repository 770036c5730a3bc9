"""The schedules that refresh channels, count their videos and delete old statistics."""

from collections.abc import Callable, Sequence

from postbox import Context, Job
from postbox.handlers.imports.jobs import QUEUE as IMPORTS_QUEUE
from postbox.handlers.pipeline.store.publishing import forget_platform
from postbox.handlers.youtube.client.api import IDS_PER_CALL
from postbox.handlers.youtube.jobs.channels import RefreshSocialProfile
from postbox.handlers.youtube.jobs.quota import DATA, STATS, YouTubeApiJob
from postbox.handlers.youtube.jobs.statistics import CHANNELS_PER_CHUNK, SyncYouTubeVideoStats
from postbox.handlers.youtube.store import full_syncs
from postbox.handlers.youtube.store.channels import (
    closing_work,
    delete_statistics,
    refresh_work,
    statistics_work,
)
from postbox.handlers.youtube.store.planning import Work, is_last_hour, plan_hour

HOUR = 3600


class ScheduleYouTubeRefreshes(YouTubeApiJob):
    """Queue this hour's part of the day's channel refreshes."""

    schedule = "0 * * * *"
    unique = True

    async def handle(self, ctx: Context) -> None:
        calls = await ctx.available(DATA, share="refreshes", within=HOUR)
        work = await refresh_work(ctx.db, ctx.deps.settings.youtube)
        chosen = plan_hour(work, calls * IDS_PER_CALL, await ctx.now(), group=IDS_PER_CALL)
        await _queue(
            ctx,
            chosen,
            IMPORTS_QUEUE,
            lambda profile_id: RefreshSocialProfile(profile_id=profile_id),
        )


class ScheduleYouTubeVideoStats(YouTubeApiJob):
    """Queue this hour's part of the day's video statistics."""

    schedule = "0 * * * *"
    unique = True

    async def handle(self, ctx: Context) -> None:
        calls = await ctx.available(STATS, within=HOUR)
        work = await statistics_work(ctx.db, ctx.deps.settings.youtube)
        now = await ctx.now()
        if is_last_hour(now):
            work += await closing_work(ctx.db, ctx.deps.settings.youtube)
        chosen = plan_hour(work, calls * IDS_PER_CALL, now, group=CHANNELS_PER_CHUNK)
        await _queue(
            ctx,
            chosen,
            "imports-youtube-video",
            lambda profile_id: SyncYouTubeVideoStats(profile_id=profile_id),
        )
        # A full sync that was asked for while its channel's job ran has no job yet.
        await ctx.dispatch_many(
            [SyncYouTubeVideoStats(profile_id=id) for id in await full_syncs.wanted(ctx.db)]
        )


class PruneYouTubeStatistics(Job):
    """Delete YouTube statistics that are older than youtube.retention_days, if that is set."""

    schedule = "30 3 * * *"
    timeout = 3600
    unique = True

    async def handle(self, ctx: Context) -> None:
        if days := ctx.deps.settings.youtube.retention_days:
            await delete_statistics(ctx.db, days)
            await forget_platform(ctx.db, "youtube", days)


async def _queue(
    ctx: Context, chosen: Sequence[Work], queue: str, job_for: Callable[[int], Job]
) -> None:
    await ctx.dispatch_many(
        [job_for(w.profile_id) for w in chosen if w.priority],
        queue=f"{queue}-priority",
        priority=10,
    )
    await ctx.dispatch_many([job_for(w.profile_id) for w in chosen if not w.priority], queue=queue)
