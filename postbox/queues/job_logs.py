"""What handlers write to `ctx.log`. It goes to the process's log, and its last lines are stored for the job's page."""

from __future__ import annotations

import logging
import sys
import threading
from collections import defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec

from postbox.database import Queries
from postbox.queues.outcomes import storable

if TYPE_CHECKING:
    from postbox.queues.box import Postbox
    from postbox.queues.context import Context

sql = Queries(__file__)
job_log = logging.getLogger("postbox.job")
LINES_KEPT = 200  # of each attempt
_formatter = logging.Formatter()


class LogLine(msgspec.Struct):
    id: int
    attempt: int
    at: datetime
    level: str
    message: str


class JobLogs:
    """Lines wait in memory until the worker's upkeep stores them, so a crash loses the last few seconds' worth."""

    def __init__(self, box: Postbox) -> None:
        self._box = box
        self._lock = threading.Lock()  # a blocking handler logs from its thread
        self._waiting: dict[tuple[int, int], deque[tuple[datetime, str, str]]] = defaultdict(
            lambda: deque(maxlen=LINES_KEPT)
        )

    def logger_for(self, ctx: Context) -> logging.LoggerAdapter[logging.Logger]:
        return _JobLogger(ctx)

    def add(self, ctx: Context, level: str, text: str) -> None:
        line = datetime.now(UTC), level, storable(ctx, text)
        with self._lock:
            self._waiting[ctx.id, ctx.attempt].append(line)

    async def store(self) -> None:
        with self._lock:
            rows = [(*run, *line) for run, lines in self._waiting.items() for line in lines]
            self._waiting.clear()
        if rows:
            columns = list(zip(*rows, strict=True))
            await self._box.links.upkeep.fetch(sql.store, *columns)
            await self._box.links.upkeep.fetch(sql.trim, columns[0], LINES_KEPT)

    async def of_job(self, job_id: int, *, limit: int = 1000, before: int | None = None) -> list[LogLine]:
        """Newest first. `before` is the id of the last line of the page above."""
        return [LogLine(**row) for row in await self._box.db.fetch(sql.of_job, job_id, before, limit)]


class _JobLogger(logging.LoggerAdapter[logging.Logger]):
    def __init__(self, ctx: Context) -> None:
        super().__init__(job_log, {"job_id": ctx.id, "job": ctx.job.__kind__.name, "attempt": ctx.attempt})
        self._ctx = ctx

    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        return msg, {**kwargs, "extra": {**(self.extra or {}), **kwargs.get("extra", {})}}

    def log(self, level: int, msg: object, *args: object, stacklevel: int = 1, **kwargs: Any) -> None:
        super().log(level, msg, *args, stacklevel=stacklevel + 1, **kwargs)
        # Only a claim with a lane has a worker to store its lines.
        if self._ctx.claim.lane and (level >= logging.INFO or self.isEnabledFor(level)):
            with suppress(Exception):  # as in `logging`, a message that cannot be formatted fails nothing
                text = _text(msg, args, kwargs.get("exc_info"))
                self._ctx.box.logs.add(self._ctx, logging.getLevelName(level).lower(), text)


def _text(message: object, args: tuple[object, ...], error: Any) -> str:
    if error and not isinstance(error, BaseException):
        error = error[1] if isinstance(error, tuple) else sys.exception()
    raised = (type(error), error, error.__traceback__) if error else None
    return _formatter.format(logging.LogRecord("", 0, "", 0, message, args, raised))
