"""What the AI jobs share: their limits, and asking about several profiles in one request."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Self

import msgspec

from postbox import Context, Fail, Hold, Job, Limit
from postbox.database import Database
from postbox.handlers.ai.answers import schema_for
from postbox.handlers.ai.client import (
    ACCOUNT_PROBLEM_WAIT,
    Answer,
    Blocked,
    Gemini,
    Rejected,
    Unanswered,
)
from postbox.handlers.ai.prompts import Prompt, Subject, Swayed
from postbox.handlers.ai.store import insights
from postbox.handlers.ai.tasks import Finding, Task
from postbox.handlers.refusals import holding
from postbox.outbound.deps import Deps
from postbox.outbound.errors import Retryable

AI_LIMIT = "ai-detection"
LIMITS = {AI_LIMIT: Limit(rate=15, per=60, timezone="America/Los_Angeles")}


class GeminiJob(Job, abstract=True):
    @classmethod
    def missing(cls, deps: Deps) -> str | None:
        return None if deps.settings.gemini.api_key else "no Gemini API key: set GEMINI_API_KEY"


class ProfileQuestion(GeminiJob, abstract=True):
    """A job that has one `Task` answered for one profile."""

    profile_id: int

    queue = "ai-detection"
    tries = 3
    timeout = 60
    unique = True
    limits = (AI_LIMIT,)
    chunk = 10

    @classmethod
    def task(cls, deps: Deps) -> Task:
        raise NotImplementedError

    @classmethod
    async def due(
        cls, db: Database, deps: Deps, limit: int, rest: timedelta = timedelta()
    ) -> list[Self]:
        return [cls(profile_id=id) for id in await insights.due(db, cls.task(deps), limit, rest)]

    async def failed(self, ctx: Context, error: str) -> None:
        await insights.record_failure(ctx.db, self.task(ctx.deps), self.profile_id, error)

    @classmethod
    async def handle_many(cls, jobs: Sequence[Self], ctx: Context) -> list[Exception | None]:
        task = cls.task(ctx.deps)
        texts = await insights.unanswered(ctx.db, task, [job.profile_id for job in jobs])
        # A bio that makes Gemini fail or stall must not use up its neighbours' last try.
        size = 1 if ctx.is_last_try else ctx.deps.settings.gemini.profiles_per_request
        errors = await answer_all(ctx, task, texts, size)
        return [errors.get(job.profile_id) for job in jobs]


async def answer_all(
    ctx: Context, task: Task, texts: Mapping[int, str], size: int
) -> dict[int, Exception]:
    """Store an answer for each text, splitting a request that gets none.

    Returns why the others have no answer.
    """
    ids = list(texts)
    groups = [ids[start : start + size] for start in range(0, len(ids), size)]
    errors: dict[int, Exception] = {}
    is_paid = True  # starting the job was charged for one request
    try:
        while groups:
            if not is_paid:
                await ctx.spend(AI_LIMIT)
            is_paid = False
            group = {id: texts[id] for id in groups[0]}
            try:
                if left_out := await _answer_group(ctx, task, group):
                    groups.append(left_out)
            except (Unanswered, Retryable) as error:
                if isinstance(error, Unanswered) and len(group) > 1:
                    groups += halves(list(group))
                else:
                    errors |= dict.fromkeys(group, await _blame(ctx, task, error))
            groups.pop(0)
    except Exception as error:  # not about these profiles, so further requests would fare no better
        errors |= {id: error for waiting in groups for id in waiting}
    return errors


async def _answer_group(ctx: Context, task: Task, texts: Mapping[int, str]) -> list[int]:
    subjects = {id: msgspec.json.decode(text) for id, text in texts.items()}
    answer, findings = await ask(ctx, task, subjects)
    if not findings:
        raise Unanswered("Gemini gave no answer that fits the schema")
    async with ctx.transaction() as connection:
        await insights.store(connection, task, findings, texts, answer.model, answer.model_version)
    return sorted(texts.keys() - {finding.id for finding in findings})


async def _blame(ctx: Context, task: Task, error: Exception) -> Exception:
    """The outcome for a profile that got no answer. It fails for good only if others get one."""
    is_final = isinstance(error, Blocked) or ctx.is_last_try
    if is_final and not isinstance(error, Rejected):  # `ask` has checked after a rejection
        await _hold_unless_answering(ctx, task)
    return Fail(str(error)) if isinstance(error, Blocked) else error


async def ask(
    ctx: Context, task: Task, subjects: Mapping[int, Subject]
) -> tuple[Answer, list[Finding]]:
    """One request, which the caller has charged to the limit. A rejection costs a second."""
    try:
        return await _request(ctx, Prompt(task, subjects))
    except Rejected:
        await _hold_unless_answering(ctx, task)
        raise


async def _hold_unless_answering(ctx: Context, task: Task) -> None:
    """Ask about the controls alone. If that fails too, the fault is not with anyone's text."""
    await ctx.spend(AI_LIMIT)
    try:
        await _request(ctx, Prompt(task, {}))
    except (Unanswered, Retryable) as error:
        reason = f"even a request with made-up text fails: {error}"
        raise Hold(AI_LIMIT, reason, ACCOUNT_PROBLEM_WAIT) from None


async def _request(ctx: Context, prompt: Prompt) -> tuple[Answer, list[Finding]]:
    ctx.restart_timeout()  # a chunk may take many requests
    with holding(AI_LIMIT):
        return await send(ctx.deps.client(Gemini), prompt)


async def send(gemini: Gemini, prompt: Prompt) -> tuple[Answer, list[Finding]]:
    """Make the request, outside any limit, and check its answer."""
    schema = schema_for(prompt.task.answer)
    answer = await gemini.generate(prompt.task.instruction, prompt.data, schema)
    try:
        return answer, prompt.findings(answer.text)
    except msgspec.DecodeError as error:
        raise Unanswered(f"Gemini's answer is broken: {error}") from None
    except Swayed as error:
        raise Unanswered(f"Gemini's answer cannot be trusted: {error}") from None


def halves(ids: list[int]) -> list[list[int]]:
    return [ids[: len(ids) // 2], ids[len(ids) // 2 :]]
