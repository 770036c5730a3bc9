"""Profiles that their platform does not find."""

from collections.abc import Sequence

from postbox import Context
from postbox.handlers.mail.notify import notify_profile_gone
from postbox.handlers.profiles.store.profiles import record_not_found


async def report_not_found(ctx: Context, profile_ids: Sequence[int]) -> None:
    """Count a day of "not found", and tell the owners of the profiles that this deactivates."""
    today = (await ctx.now()).date()
    async with ctx.transaction() as db:
        for profile_id in await record_not_found(db, profile_ids):
            await notify_profile_gone(ctx.box, db, ctx.deps.settings, today, profile_id)
