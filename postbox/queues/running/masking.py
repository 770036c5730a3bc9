"""Keeps the values of secret arguments out of what is stored, logged or shown."""

import logging
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from postbox.masking import Masker
from postbox.queues.job import Job

_formatter = logging.Formatter()


class MaskingLogger(logging.LoggerAdapter[logging.Logger]):
    """Formats a line here, traceback included, since the log's handlers do not know the secrets."""

    def __init__(self, extra: Mapping[str, object], mask: Masker, jobs: Iterable[Job]) -> None:
        super().__init__(logging.getLogger("postbox.job"), extra)
        self._mask = mask
        self._jobs = jobs

    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        return msg, {**kwargs, "extra": {**(self.extra or {}), **(kwargs.get("extra") or {})}}

    def log(
        self, level: int, msg: object, *args: object, stacklevel: int = 1, **kwargs: Any
    ) -> None:
        if not self.isEnabledFor(level):
            return
        # As in `logging`, a message that cannot be formatted fails nothing.
        with suppress(Exception):
            secrets = secrets_of(*self._jobs)
            mask = self._mask.including(secrets)
            text = formatted(msg, args, kwargs.get("exc_info"))
            masked = mask(text)
            if secrets or masked != text:  # otherwise handlers get the line's parts, as they expect
                msg = masked
                args = ()
                kwargs.pop("exc_info", None)
            if kwargs.get("extra"):
                kwargs["extra"] = mask.within(kwargs["extra"])
            super().log(level, msg, *args, stacklevel=stacklevel + 1, **kwargs)


def formatted(message: object, args: tuple[object, ...], error: Any) -> str:
    if error and not isinstance(error, BaseException):
        error = error[1] if isinstance(error, tuple) else sys.exception()
    raised = (type(error), error, error.__traceback__) if error else None
    return _formatter.format(logging.LogRecord("", 0, "", 0, message, args, raised))


def secrets_of(*jobs: Job) -> list[Any]:
    """The values of secret arguments, with those of the job that a `failed` hook carries."""
    hooked = [inner for job in jobs if isinstance(inner := getattr(job, "job", None), Job)]
    values = [getattr(job, field) for job in (*jobs, *hooked) for field in job.__jobspec__.secret]
    # Bytes are stored in base64, but a handler writes them as they are.
    return [
        msgspec.to_builtins(value, builtin_types=kept)
        for value in values
        for kept in ((), (bytes,))
    ]
