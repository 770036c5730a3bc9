"""What follows when an import item has its profile, or will not get one."""

from collections.abc import Sequence

from postbox import Context, Job
from postbox.handlers import platforms
from postbox.handlers.ai.jobs.detection import DetectProfileLanguage
from postbox.handlers.discovery.jobs.related import ScheduleProfileRelatedCalculations
from postbox.handlers.imports.store.runs import Outcome, finish_items
from postbox.handlers.mail.notify import notify_import_finished
from postbox.handlers.profiles.store.profiles import group_by_platform


async def record_outcomes(ctx: Context, outcomes: Sequence[Outcome]) -> None:
    """End items, and tell the owners of the runs that this ends. Needs `ctx.transaction()`."""
    if not outcomes:
        return
    profile_ids = {outcome.profile_id for outcome in outcomes if outcome.profile_id}
    await after_import(ctx, sorted(profile_ids))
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


async def fail_items(ctx: Context, item_ids: Sequence[int], reason: str | None = None) -> None:
    async with ctx.transaction():
        await record_outcomes(ctx, [Outcome(item_id, reason=reason) for item_id in item_ids])


async def after_import(ctx: Context, profile_ids: Sequence[int]) -> None:
    """Queue the first work on profiles that have just been imported."""
    if not profile_ids:
        return
    jobs: list[Job] = []
    for name, own_ids in (await group_by_platform(ctx.db, profile_ids)).items():
        jobs += await platforms.get(name).start_following(ctx, own_ids)
    jobs += [DetectProfileLanguage(profile_id=id) for id in profile_ids]
    jobs += [ScheduleProfileRelatedCalculations(profile_id=id) for id in profile_ids]
    await ctx.dispatch_many(jobs)
