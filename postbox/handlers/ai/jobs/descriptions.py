"""Scoring and translating the descriptions that detection wrote."""

from postbox.handlers.ai import tasks
from postbox.handlers.ai.jobs.asking import ProfileQuestion
from postbox.outbound.deps import Deps


class AssessDescriptionQuality(ProfileQuestion):
    """Score a profile's generated description from 1 to 10."""

    @classmethod
    def task(cls, deps: Deps) -> tasks.Task:
        return tasks.QUALITY


class TranslateProfileDescription(ProfileQuestion):
    """Translate a profile's generated description into the configured languages."""

    @classmethod
    def task(cls, deps: Deps) -> tasks.Task:
        return tasks.translation(deps.settings.gemini.languages)
