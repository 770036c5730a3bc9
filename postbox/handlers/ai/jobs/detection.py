"""Finding each profile's language, category and keywords."""

from datetime import timedelta

from postbox import Context
from postbox.handlers.ai import tasks
from postbox.handlers.ai.jobs.asking import AI_LIMIT, GeminiJob, ProfileQuestion
from postbox.outbound.deps import Deps

PERIOD = 15 * 60
REST_AFTER_FAILURE = timedelta(days=7)


class DetectProfileLanguage(ProfileQuestion):
    """Find a profile's language, country, category, keywords and a short description."""

    backoff = (60, 300, 900)
    retry_for = timedelta(hours=24)
    unique_for = timedelta(hours=24)
    priority = 10

    @classmethod
    def task(cls, deps: Deps) -> tasks.Task:
        return tasks.DETECTION


class QueueLanguageDetection(GeminiJob):
    """Queue the largest profiles with new text, as many as the limit serves by the next run."""

    schedule = "*/15 * * * *"
    unique = True

    async def handle(self, ctx: Context) -> int:
        requests = await ctx.available(AI_LIMIT, within=PERIOD)
        room = requests * ctx.deps.settings.gemini.profiles_per_request
        due = await DetectProfileLanguage.due(ctx.db, ctx.deps, room, REST_AFTER_FAILURE)
        await ctx.dispatch_many(due)
        return len(due)
