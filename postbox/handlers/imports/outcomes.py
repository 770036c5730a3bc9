"""What follows when an import item has its profile, or will not get one."""

from collections.abc import Sequence

from postbox import Context, Job
from postbox.handlers.ai.jobs.detection import DetectProfileLanguage
from postbox.handlers.discovery.jobs.related import ScheduleProfileRelatedCalculations
from postbox.handlers.imports.store.runs import Outcome, finish_items, items_waiting_for
from postbox.handlers.mail.notify import notify_import_finished
from postbox.handlers.youtube.jobs.feeds import PollYouTubeFeed
from postbox.handlers.youtube.jobs.subscriptions import SubscribeYouTubeChannel
from postbox.handlers.youtube.store.channels import start_following


async def record_outcomes(ctx: Context, outcomes: Sequence[Outcome]) -> None:
    """Call this inside `ctx.transaction()`."""
    if not outcomes:
        return
    await after_import(
        ctx, sorted({outcome.profile_id for outcome in outcomes if outcome.profile_id})
    )
    # Last, because it locks the run, for which the run's other jobs then wait.
    for run in await finish_items(ctx.db, outcomes):
        await notify_import_finished(
            ctx.box,
            ctx.db,
            ctx.deps.settings,
            import_id=run.id,
            owner_id=run.owner_id,
            total=run.total,
            failed=run.failed,
        )


async def finish_instagram_items(
    ctx: Context, handle: str, *, profile_id: int | None = None, reason: str | None = None
) -> None:
    """End the items, in any run, that wait for a collector to read this handle."""
    await record_outcomes(
        ctx, [Outcome(item, profile_id, reason) for item in await items_waiting_for(ctx.db, handle)]
    )


async def after_import(ctx: Context, profile_ids: Sequence[int]) -> None:
    if not profile_ids:
        return
    channels = await start_following(ctx.db, profile_ids)
    jobs: list[Job] = [PollYouTubeFeed(profile_id=profile_id) for profile_id in channels]
    if ctx.deps.settings.http.public_url:
        jobs += [SubscribeYouTubeChannel(profile_id=profile_id) for profile_id in channels]
    jobs += [DetectProfileLanguage(profile_id=profile_id) for profile_id in profile_ids]
    jobs += [
        ScheduleProfileRelatedCalculations(profile_id=profile_id) for profile_id in profile_ids
    ]
    await ctx.dispatch_many(jobs)
