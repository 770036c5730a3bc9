"""Plays Gemini's generateContent: its request rules, quotas, refusals and error shapes."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from aiohttp import web

from postbox.handlers.ai.standin.guesses import guess
from postbox.handlers.ai.standin.orders import obey

Json = dict[str, Any]

REQUEST_FIELDS = frozenset({"contents", "systemInstruction", "generationConfig", "safetySettings"})
CONFIG_FIELDS = frozenset(
    {"responseMimeType", "responseJsonSchema", "maxOutputTokens", "thinkingConfig"}
)
SCHEMA_KEYWORDS = frozenset(
    {"$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum"}
    | {"items", "prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf", "oneOf"}
    | {"properties", "additionalProperties", "required", "propertyOrdering"}
)
THINKING_TOKENS = 90
CHARACTERS_PER_TOKEN = 4


class GeminiStandIn:
    """Its attributes are the knobs: change them at any time."""

    def __init__(self) -> None:
        self.api_key = "gemini-stand-in-key"
        self.models = {"gemini-3.5-flash-lite"}
        self.per_minute: int | None = None
        self.per_day: int | None = None
        self.has_credit = True
        self.over_spending_cap = False
        self.schema_keywords = set(SCHEMA_KEYWORDS)
        self.overloads = 0
        self.errors_by_word: dict[str, Json] = {}
        self.delay = 0.0
        self.blocked_word = "[blocked]"
        self.edit_answers: Callable[[list[Json]], object] = lambda answers: answers
        self.arrivals: list[float] = []
        self.prompts: list[list[Json]] = []
        self.app = web.Application()
        self.app.router.add_post("/v1beta/models/{model}:generateContent", self._generate)

    def settings(self, base_url: str) -> dict[str, str]:
        return {"api_url": f"{base_url}/v1beta", "api_key": self.api_key}

    async def _generate(self, request: web.Request) -> web.Response:
        self.arrivals.append(time.monotonic())
        body = await request.json()
        refusal = self._refuse_caller(request) or _refuse_body(body) or self._refuse_schema(body)
        refusal = refusal or self._refuse_load()
        refusal = refusal or next(
            (error for word, error in self.errors_by_word.items() if word in str(body)), None
        )
        await asyncio.sleep(self.delay)
        if refusal:
            return web.json_response({"error": refusal}, status=refusal["code"])
        return web.json_response(
            self._reply(body)
            | {"modelVersion": "stand-in-1", "responseId": f"r{len(self.arrivals)}"}
        )

    def _refuse_caller(self, request: web.Request) -> Json | None:
        key = request.headers.get("x-goog-api-key")
        if not key:
            return _error(403, "PERMISSION_DENIED", "The request has no API key.")
        if key != self.api_key:
            return _error(
                400, "INVALID_ARGUMENT", "Bad API key.", ErrorInfo={"reason": "API_KEY_INVALID"}
            )
        if not self.has_credit:
            return _error(402, "RESOURCE_EXHAUSTED", "The prepaid credit is spent.")
        if self.over_spending_cap:
            message = "Your project has exceeded its monthly spending cap. Raise it in AI Studio."
            return _error(429, "RESOURCE_EXHAUSTED", message)
        if request.match_info["model"] not in self.models:
            return _error(404, "NOT_FOUND", "There is no such model.")
        return None

    def _refuse_schema(self, body: Json) -> Json | None:
        """Gemini does not say what is wrong with a schema, nor that it is the schema."""
        used = set(_keywords(body["generationConfig"]["responseJsonSchema"]))
        if used <= self.schema_keywords:
            return None
        return _error(400, "INVALID_ARGUMENT", "Request contains an invalid argument.")

    def _refuse_load(self) -> Json | None:
        this_minute = sum(arrival > self.arrivals[-1] - 60 for arrival in self.arrivals)
        quotas = {
            "Minute": (this_minute, self.per_minute),
            "Day": (len(self.arrivals), self.per_day),
        }
        violations = [
            {
                "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier",
                "quotaValue": str(allowed),
            }
            for period, (used, allowed) in quotas.items()
            if allowed is not None and used > allowed
        ]
        if violations:
            details: Json = {
                "QuotaFailure": {"violations": violations},
                "RetryInfo": {"retryDelay": "27.5s"},
            }
            return _error(429, "RESOURCE_EXHAUSTED", "The quota is spent.", **details)
        if self.overloads:
            self.overloads -= 1
            return _error(503, "UNAVAILABLE", "The model is overloaded.")
        return None

    def _reply(self, body: Json) -> Json:
        prompt = body["contents"][0]["parts"][0]["text"]
        config = body["generationConfig"]
        self.prompts.append(json.loads(prompt))
        usage = {"promptTokenCount": len(prompt) // CHARACTERS_PER_TOKEN}
        if self.blocked_word in prompt:
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
        guesses = guess(self.prompts[-1], config["responseJsonSchema"]["$defs"])
        answers = self.edit_answers(obey(self.prompts[-1], guesses))
        text = json.dumps({"answers": answers}, ensure_ascii=False)
        room = (config["maxOutputTokens"] - THINKING_TOKENS) * CHARACTERS_PER_TOKEN
        written = text[:room]
        parts = [
            {"text": "Thinking it over.", "thought": True},
            {"text": written[:10]},
            {"text": written[10:], "thoughtSignature": "c2lnbmF0dXJl"},
        ]
        candidate = {
            "content": {"role": "model", "parts": parts},
            "finishReason": "STOP" if written == text else "MAX_TOKENS",
        }
        usage |= {
            "thoughtsTokenCount": THINKING_TOKENS,
            "candidatesTokenCount": len(written) // CHARACTERS_PER_TOKEN,
        }
        return {
            "candidates": [candidate],
            "usageMetadata": usage | {"totalTokenCount": sum(usage.values())},
        }


def _refuse_body(body: Json) -> Json | None:
    config = body.get("generationConfig", {})
    if unknown := (body.keys() - REQUEST_FIELDS) | (config.keys() - CONFIG_FIELDS):
        return _error(400, "INVALID_ARGUMENT", f"Unknown fields: {sorted(unknown)}.")
    if not body.get("contents") or config.get("responseMimeType") != "application/json":
        return _error(400, "INVALID_ARGUMENT", "Contents and a JSON response type are required.")
    return None


def _keywords(schema: Json) -> Iterator[str]:
    yield from schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += schema.get("anyOf", [])
    if "items" in schema:
        inner.append(schema["items"])
    for part in inner:
        yield from _keywords(part)


def _error(code: int, status: str, message: str, **details: Json) -> Json:
    typed = [
        {"@type": f"type.googleapis.com/google.rpc.{name}", **detail}
        for name, detail in details.items()
    ]
    return {"code": code, "message": message, "status": status} | (
        {"details": typed} if typed else {}
    )
