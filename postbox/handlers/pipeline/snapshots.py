"""An owner's daily sums, which are rebuilt when someone looks at them."""

from datetime import timedelta

from postbox import Context, Job, Postbox
from postbox.creators.pipeline import rollups
from postbox.handlers.pipeline.phases import bulk_transaction


class BuildOwnerDashboardSnapshots(Job):
    """Bring an owner's rollups up to this moment, and keep their daily sums for the dashboard."""

    owner_id: int

    async def handle(self, ctx: Context) -> None:
        today = (await ctx.now()).date()
        async with bulk_transaction(ctx) as db:
            watchers = await rollups.watchers_of_owner(db, self.owner_id)
            for day in (today - timedelta(days=1), today):
                await rollups.store(db, day, watchers)
            await rollups.store_snapshot(db, self.owner_id)


async def view_snapshot(box: Postbox, owner_id: int) -> rollups.OwnerSnapshot | None:
    """What is stored now. If that is stale, a fresh one is queued for the next view."""
    if await rollups.claim_stale_snapshot(box.db, owner_id):
        await box.dispatch(BuildOwnerDashboardSnapshots(owner_id=owner_id))
    return await rollups.snapshot(box.db, owner_id)
