"""Rendering the cards that links to profiles unfold into."""

from datetime import timedelta
from typing import Annotated

from msgspec import Meta

from postbox import Context, Job, Limit
from postbox.handlers.previews import store as previews
from postbox.handlers.previews.render import render_png

LIMITS = {"og-images": Limit(concurrency=1)}
CARDS_PER_NIGHT = 1000


class GenerateOgImageJob(Job):
    """Render and store a profile's preview card, unless it would show the same as before."""

    profile_id: int

    queue = "og-images"
    tries = 3
    timeout = 60
    unique = True
    unique_for = timedelta(minutes=10)
    limits = ("og-images",)

    async def handle(self, ctx: Context) -> None:
        card = await previews.read_card(ctx.db, self.profile_id)
        if card and not await previews.is_current(ctx.db, self.profile_id, card):
            png = await ctx.box.children.run(render_png, card)
            await previews.store(ctx.db, self.profile_id, card, png)


class QueueOgImages(Job):
    """Queue the cards that are missing or a week old, and delete those replaced a month ago."""

    at_most: Annotated[int, Meta(ge=0, le=1_000_000)] = CARDS_PER_NIGHT

    schedule = "0 3 * * *"
    unique = True

    async def handle(self, ctx: Context) -> int:
        due = await previews.due(ctx.db, self.at_most)
        await ctx.dispatch_many([GenerateOgImageJob(profile_id=id) for id in due])
        await previews.prune(ctx.db)
        return len(due)
