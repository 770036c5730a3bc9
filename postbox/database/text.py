"""Making outside text fit for PostgreSQL, which stores neither NUL nor half a surrogate pair."""

import re
from typing import Any

import msgspec
import orjson

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean_text(text: str) -> str:
    """Drop NULs, and turn lone surrogates into the replacement character."""
    return _UNSTORABLE.sub(lambda found: "" if found[0] == "\x00" else "\ufffd", text)


def to_json(value: object) -> str:
    """JSON text that jsonb accepts, from plain values, structs, dataclasses and times.

    Its strings are cleaned.
    """
    try:
        encoded = orjson.dumps(value, default=msgspec.to_builtins, option=orjson.OPT_NON_STR_KEYS)
        if b"\\u0000" not in encoded:
            return encoded.decode()
    except orjson.JSONEncodeError:
        pass  # a lone surrogate or a very large integer; anything else raises again below
    return msgspec.json.encode(_cleaned(msgspec.to_builtins(value))).decode()


def _cleaned(value: Any) -> Any:
    match value:
        case str():
            return clean_text(value)
        case dict():
            return {_cleaned(key): _cleaned(item) for key, item in value.items()}
        case list() | tuple():
            return [_cleaned(item) for item in value]
    return value
