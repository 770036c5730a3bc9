"""The doctor's check of the Gemini key. Trying it takes four requests."""

from collections.abc import AsyncIterator

from postbox.handlers.ai import tasks
from postbox.handlers.ai.client import Gemini
from postbox.handlers.ai.jobs.asking import send
from postbox.handlers.ai.prompts import Prompt
from postbox.handlers.key_checks import check_key
from postbox.monitoring.doctor.findings import Finding
from postbox.outbound.deps import Deps


async def check(deps: Deps, try_keys: bool) -> AsyncIterator[Finding]:
    async def try_key() -> None:
        # Each task has its own schema, and Gemini may reject any one of them.
        translation = tasks.translation(deps.settings.gemini.languages)
        for task in (tasks.DETECTION, tasks.QUALITY, translation, tasks.MERGING):
            await send(deps.client(Gemini), Prompt(task, {}))

    yield await check_key("Gemini", deps.settings.gemini.api_key, try_key if try_keys else None)
