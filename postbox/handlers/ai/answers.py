"""The shape of a model's answer, and the checks that it must pass."""

from collections import Counter
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec

from postbox.handlers.ai.tasks import Finding

Found = TypeVar("Found", bound=Finding)

# Gemini does not know the first two, and some models reject a schema for the third.
# Answers are still checked against them.
UNSENT_KEYWORDS = ("minLength", "maxLength", "maxItems")


class _Reply(msgspec.Struct):
    answers: list[msgspec.Raw]


def schema_for(answer: type[Finding]) -> dict[str, Any]:
    (item,), definitions = msgspec.json.schema_components([answer])
    answers = {"type": "array", "items": item}
    return {
        "type": "object",
        "properties": {"answers": answers},
        "required": ["answers"],
        "$defs": _sendable(definitions),
    }


def _sendable(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_sendable(part) for part in schema]
    if isinstance(schema, dict):
        return {key: _sendable(part) for key, part in schema.items() if key not in UNSENT_KEYWORDS}
    return schema


def valid_answers(text: str, answer: type[Found], asked: Collection[int]) -> list[Found]:
    """Return the answers that fit the schema and are the only one for an id that was asked.

    Raises if `text` is broken.
    """
    items = msgspec.json.decode(text, type=_Reply).answers
    mentions = Counter(found.id for found in _decode_each(items, Finding))
    return [
        found
        for found in _decode_each(items, answer)
        if found.id in asked and mentions[found.id] == 1
    ]


def _decode_each(items: list[msgspec.Raw], answer: type[Found]) -> list[Found]:
    decoded = []
    for item in items:
        try:
            decoded.append(msgspec.json.decode(item, type=answer))
        except msgspec.DecodeError:
            continue
    return decoded
