"""Errors and log lines as text.

Jobs tend to fail in the same place, so each stack is formatted only once.
"""

from __future__ import annotations

import logging
import sys
import traceback
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from postbox.queues.errors import Fail

MAX_ERROR = 2_000
STACKS_KEPT = 1000
MOST_CAUSES = 10
# Python has more to say about these than their message.
_SPECIAL = (BaseExceptionGroup, SyntaxError, NameError, AttributeError, ImportError)
_CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
_FOLLOWED = "\nDuring handling of the above exception, another exception occurred:\n\n"
_formatter = logging.Formatter()
_stacks: dict[tuple[int, ...], tuple[str, list[object]]] = {}


def formatted(message: object, args: tuple[object, ...], error: Any) -> str:
    """A line as `logging` would write it. `error` is its `exc_info`."""
    if not error and not (args and isinstance(args[0], Mapping)):
        return str(message) % args if args else str(message)
    if error and not isinstance(error, BaseException):
        error = error[1] if isinstance(error, tuple) else sys.exception()
    raised = (type(error), error, error.__traceback__) if error else None
    return _formatter.format(logging.LogRecord("", 0, "", 0, message, args, raised))


def describe_error(error: BaseException) -> str:
    message = message_of(error)
    if isinstance(error, Fail) and message:
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def format_traceback(error: BaseException) -> str:
    """As `traceback.format_exception`."""
    text = ""
    link = error
    for _ in range(MOST_CAUSES):
        if isinstance(link, _SPECIAL) or hasattr(link, "__notes__"):
            break
        text = _stack(link.__traceback__) + _last_line(link) + text
        if link.__cause__ is not None:
            text = _CAUSED + text
            link = link.__cause__
        elif link.__context__ is not None and not link.__suppress_context__:
            text = _FOLLOWED + text
            link = link.__context__
        else:
            return text
    return "".join(traceback.format_exception(error))


def escaped(text: str, limit: int = MAX_ERROR) -> str:
    """Short enough to store, with what PostgreSQL would refuse written as escapes."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    text = text.replace("\0", "\\x00")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"


def _last_line(error: BaseException) -> str:
    name = type(error).__qualname__
    module = type(error).__module__
    if module not in ("__main__", "builtins"):
        name = f"{module}.{name}"
    message = message_of(error)
    return f"{name}: {message}\n" if message else f"{name}\n"


def _stack(top: TracebackType | None) -> str:
    if top is None:
        return ""
    places: list[int] = []
    entry: TracebackType | None = top
    while entry:
        places += (id(entry.tb_frame.f_code), entry.tb_lasti)
        entry = entry.tb_next
    key = tuple(places)
    if key not in _stacks:
        if len(_stacks) >= STACKS_KEPT:
            _stacks.clear()
        text = "Traceback (most recent call last):\n" + "".join(traceback.format_tb(top))
        # The code objects are kept, so that no other can get their ids.
        _stacks[key] = (text, [frame.f_code for frame, _ in traceback.walk_tb(top)])
    return _stacks[key][0]
