"""Scoring and translating the descriptions that detection wrote."""

from postbox.handlers.ai import tasks
from postbox.handlers.ai.jobs.asking import ProfileQuestion, SeveralAtOnce
from postbox.outbound.deps import Deps


class AssessDescriptionQuality(SeveralAtOnce, ProfileQuestion):
    """Score a profile's generated description from 1 to 10."""

    @classmethod
    def task(cls, deps: Deps) -> tasks.Task:
        return tasks.QUALITY


class TranslateProfileDescription(SeveralAtOnce, ProfileQuestion):
    """Translate a profile's generated description into the configured languages."""

    @classmethod
    def task(cls, deps: Deps) -> tasks.Task:
        return tasks.translation(deps.settings.gemini.languages)
