"""Merging tags that mean the same."""

from datetime import timedelta

from postbox import Context, Limit
from postbox.handlers.ai.client import Unanswered
from postbox.handlers.ai.jobs.asking import AI_LIMIT, GeminiJob, ask, halves
from postbox.handlers.ai.store import tags
from postbox.handlers.ai.tasks import MERGING, Merge

LIMITS = {"tag-consolidation": Limit(rate=5, per=60)}


class ConsolidateTagChunk(GeminiJob):
    """Merge the spellings and synonyms among one chunk of tags."""

    tag_ids: list[int]

    tries = 3
    retry_for = timedelta(hours=12)
    limits = ("tag-consolidation", AI_LIMIT)

    async def handle(self, ctx: Context) -> None:
        names = await tags.unmerged(ctx.db, self.tag_ids)
        if len(names) < 2:
            return
        subjects = {id: {"tag": name} for id, name in names.items()}
        try:
            answer, findings = await ask(ctx, MERGING, subjects)
        except Unanswered as error:
            ctx.log.warning("%s; splitting %d tags", error, len(names))
            for half in halves(list(names)):
                if len(half) > 1:
                    ctx.on_success(ConsolidateTagChunk(tag_ids=half))
            return
        merges = [finding for finding in findings if isinstance(finding, Merge)]
        async with ctx.transaction(complete=True) as connection:
            await tags.merge(connection, list(names), merges, answer.model, answer.model_version)


class QueueTagConsolidation(GeminiJob):
    """Queue every chunk of tags that holds a new one."""

    schedule = "30 4 * * 0"
    unique = True

    async def handle(self, ctx: Context) -> int:
        chunks = await tags.chunks(ctx.db, ctx.deps.settings.gemini.tags_per_chunk)
        await ctx.dispatch_many([ConsolidateTagChunk(tag_ids=ids) for ids in chunks])
        return len(chunks)
