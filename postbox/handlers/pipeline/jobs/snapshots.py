"""An owner's daily sums, which are rebuilt when someone looks at them."""

from postbox import Context, Job, Postbox
from postbox.handlers.pipeline.jobs.phases import bulk_transaction
from postbox.handlers.pipeline.store import snapshots


class BuildOwnerDashboardSnapshots(Job):
    """Bring an owner's rollups up to this moment, and keep their daily sums for the dashboard."""

    owner_id: int

    async def handle(self, ctx: Context) -> None:
        today = (await ctx.now()).date()
        async with bulk_transaction(ctx) as db:
            await snapshots.build(db, self.owner_id, today)


async def view_snapshot(box: Postbox, owner_id: int) -> snapshots.OwnerSnapshot | None:
    """What is stored now. If that is stale, a fresh one is queued for the next view."""
    if await snapshots.claim_stale(box.db, owner_id):
        await box.dispatch(BuildOwnerDashboardSnapshots(owner_id=owner_id))
    return await snapshots.read(box.db, owner_id)
