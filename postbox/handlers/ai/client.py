"""Gemini's generateContent, asked for JSON that fits a schema."""

import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from postbox.config import Settings
from postbox.outbound.errors import ClientError, Retryable, Throttled
from postbox.outbound.transport import exchange

if TYPE_CHECKING:
    from aiohttp import ClientSession

REQUEST_TIMEOUT = 50
MINUTE_QUOTA_WAIT = 60
ACCOUNT_PROBLEM_WAIT = 900
ACCOUNT_PROBLEMS = {
    401: "Gemini refuses the API key",
    402: "the Gemini account's credit is spent",
    403: "Gemini refuses the API key",
    404: "Gemini does not serve the model {model}; "
    "set gemini.model to a current one, or check gemini.api_url",
}
# These 429s have no structured reason.
OUT_OF_MONEY = re.compile(r"spend(ing)? cap|credits? (is|are) depleted", re.IGNORECASE)


class Unanswered(ClientError):
    """The answer to this prompt was cut off, broken or withheld. A smaller prompt may succeed."""


class Blocked(Unanswered):
    """Gemini will not take this prompt at all."""


class Rejected(Blocked):
    """A 400, which does not tell a fault of the prompt from one of the schema or the settings."""


class Answer(msgspec.Struct):
    text: str
    model: str
    model_version: str | None


class _Part(msgspec.Struct):
    text: str = ""
    thought: bool = False


class _Content(msgspec.Struct):
    parts: list[_Part] = []


class _Candidate(msgspec.Struct, rename="camel"):
    content: _Content = msgspec.field(default_factory=_Content)
    finish_reason: str = "no reason"


class _Feedback(msgspec.Struct, rename="camel"):
    block_reason: str = "no reason"


class _Reply(msgspec.Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = msgspec.field(default_factory=_Feedback)
    model_version: str | None = None


class _Violation(msgspec.Struct, rename="camel"):
    quota_id: str = ""


class _Detail(msgspec.Struct, rename="camel"):
    reason: str = ""
    retry_delay: str = ""
    violations: list[_Violation] = []


class _Error(msgspec.Struct):
    message: str = ""
    status: str = ""
    details: list[_Detail] = []


class Gemini:
    def __init__(self, session: "ClientSession", settings: Settings) -> None:
        self._session = session
        self._settings = settings.gemini

    async def generate(self, instruction: str, data: str, schema: dict[str, Any]) -> Answer:
        """Make one request.

        `data` travels apart from the instruction, so that it is never mistaken for one.
        """
        config: dict[str, Any] = {
            "responseMimeType": "application/json",
            "responseJsonSchema": schema,
            "maxOutputTokens": self._settings.max_output_tokens,
        }
        if self._settings.thinking_level:
            config["thinkingConfig"] = {"thinkingLevel": self._settings.thinking_level}
        body = await self._post(
            {
                "systemInstruction": {"parts": [{"text": instruction}]},
                "contents": [{"role": "user", "parts": [{"text": data}]}],
                "generationConfig": config,
            }
        )
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except msgspec.DecodeError as error:
            raise Retryable(f"Gemini's reply is unreadable: {error}") from None
        return Answer(_finished_text(reply), self._settings.model, reply.model_version)

    async def _post(self, request: dict[str, Any]) -> bytes:
        base_url = self._settings.api_url.rstrip("/")
        url = f"{base_url}/models/{quote(self._settings.model)}:generateContent"
        headers = {"x-goog-api-key": self._settings.api_key}
        # A redirect would carry the key to another host.
        options: dict[str, Any] = {"json": request, "headers": headers, "allow_redirects": False}
        reply = await exchange(
            self._session, "Gemini", "POST", url, seconds=REQUEST_TIMEOUT, **options
        )
        if reply.status != 200:
            raise self._classify_error(reply.status, _read_error(reply.body))
        return reply.body

    def _classify_error(self, status: int, error: _Error) -> Exception:
        if any(detail.reason == "API_KEY_INVALID" for detail in error.details):
            status = 401
        if status in ACCOUNT_PROBLEMS:
            return Throttled(
                ACCOUNT_PROBLEMS[status].format(model=self._settings.model), ACCOUNT_PROBLEM_WAIT
            )
        # A suspended key is quoted in Google's message.
        detail = error.message.replace(self._settings.api_key, "[key]")
        message = f"Gemini answered {status}: {detail[:300]}"
        if status == 429:
            return _quota_error(error, message)
        if status == 408 or status >= 500:
            return Retryable(message)
        if status in (400, 413) and error.status != "FAILED_PRECONDITION":
            return Rejected(message)
        # A country that is not served, or a wrong address: no prompt would fare better.
        return Throttled(message, ACCOUNT_PROBLEM_WAIT)


def _finished_text(reply: _Reply) -> str:
    if not reply.candidates:
        raise Blocked(f"Gemini blocked the prompt ({reply.prompt_feedback.block_reason})")
    candidate = reply.candidates[0]
    if candidate.finish_reason == "PUP_LIMITED_DISABLED":
        raise Throttled("Google has restricted the Gemini account", ACCOUNT_PROBLEM_WAIT)
    if candidate.finish_reason != "STOP":
        raise Unanswered(f"Gemini did not finish its answer ({candidate.finish_reason})")
    return "".join(part.text for part in candidate.content.parts if not part.thought)


def _read_error(body: bytes) -> _Error:
    try:
        return msgspec.json.decode(body, type=dict[str, _Error])["error"]
    except (msgspec.DecodeError, KeyError):
        return _Error("no details")


def _quota_error(error: _Error, message: str) -> Throttled:
    if OUT_OF_MONEY.search(error.message):
        return Throttled(message, ACCOUNT_PROBLEM_WAIT)
    quotas = " ".join(
        violation.quota_id for detail in error.details for violation in detail.violations
    )
    # A daily quota can come with a delay of seconds, which must be ignored.
    if "PerDay" in quotas or "Daily" in quotas:
        return Throttled("Gemini's daily quota is spent", None)
    stated = [detail.retry_delay for detail in error.details]
    delays = [float(delay[:-1]) for delay in stated if re.fullmatch(r"\d{1,5}(\.\d+)?s", delay)]
    reason = "Gemini's quota for this minute is spent" if "PerMinute" in quotas else message
    return Throttled(reason, max(delays, default=MINUTE_QUOTA_WAIT))
