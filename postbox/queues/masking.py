"""Keeps the values of secret arguments out of what is stored, logged or shown."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from postbox.queues.job import Job

MASK = "********"
_formatter = logging.Formatter()


class MaskingLogger(logging.LoggerAdapter[logging.Logger]):
    """A line with secrets is formatted here, traceback included, since the log's handlers do not know them."""

    def __init__(self, extra: Mapping[str, object], jobs: Iterable[Job]) -> None:
        super().__init__(logging.getLogger("postbox.job"), extra)
        self._jobs = jobs

    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        return msg, {**kwargs, "extra": {**(self.extra or {}), **(kwargs.get("extra") or {})}}

    def log(
        self, level: int, msg: object, *args: object, stacklevel: int = 1, **kwargs: Any
    ) -> None:
        if not self.isEnabledFor(level) or not (secrets := secrets_of(*self._jobs)):
            super().log(level, msg, *args, stacklevel=stacklevel + 1, **kwargs)
            return
        with suppress(
            Exception
        ):  # as in `logging`, a message that cannot be formatted fails nothing
            text = masked(formatted(msg, args, kwargs.get("exc_info")), secrets)
            super().log(
                level,
                text,
                stacklevel=stacklevel + 1,
                extra=masked_within(kwargs.get("extra"), secrets),
            )


def formatted(message: object, args: tuple[object, ...], error: Any) -> str:
    if error and not isinstance(error, BaseException):
        error = error[1] if isinstance(error, tuple) else sys.exception()
    raised = (type(error), error, error.__traceback__) if error else None
    return _formatter.format(logging.LogRecord("", 0, "", 0, message, args, raised))


def secrets_of(*jobs: Job) -> set[str]:
    """With those of the job that a `failed` hook carries."""
    hooked = [inner for job in jobs if isinstance(inner := getattr(job, "job", None), Job)]
    values = [getattr(job, field) for job in (*jobs, *hooked) for field in job.__kind__.secret]
    # Bytes are stored in base64, but a handler writes them as they are.
    return spellings(
        [
            msgspec.to_builtins(value, builtin_types=kept)
            for value in values
            for kept in ((), (bytes,))
        ]
    )


def spellings(value: Any) -> set[str]:
    """Each part of `value`, as Python, JSON and a URL would write it."""
    if isinstance(value, dict | list | tuple):
        return {
            text
            for item in (value.values() if isinstance(value, dict) else value)
            for text in spellings(item)
        }
    if value is None:
        return set()
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    shown = repr(value)[2:-1] if isinstance(value, bytes) else repr(value).strip("'\"")
    return {
        text,
        shown,
        json.dumps(text)[1:-1],
        quote(text),
        quote(text, safe=""),
        quote_plus(text),
    } - {""}


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked_within(value: Any, secrets: set[str]) -> Any:
    """`value` keeps its shape. A number is masked only if it is a secret as a whole."""
    match value:
        case dict():
            return {
                masked_within(key, secrets): masked_within(item, secrets)
                for key, item in value.items()
            }
        case list() | tuple():
            return [masked_within(item, secrets) for item in value]
        case None | int() | float():
            return MASK if str(value) in secrets else value
    return masked(str(value), secrets)
