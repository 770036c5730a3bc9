"""`ctx.log`. Lines go to the process's log, and the last ones are stored for the job's page."""

from __future__ import annotations

import logging
import threading
import time
from datetime import datetime
from typing import Any

import msgspec

from postbox.database import Database, Queries
from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway
from postbox.queues.running.tracebacks import escaped, formatted

sql = Queries(__file__)
log = logging.getLogger(__name__)
LINES_KEPT = 200  # of each attempt
MOST_WAITING = 100 * 2**20  # roughly in bytes, for all jobs together
LINES_AT_ONCE = 5_000
_LINE_OVERHEAD = 500
_Row = tuple[int, int, float, str, str]  # job, attempt, time, level, message
_Attempt = tuple[int, int]  # job, attempt


class LogLine(msgspec.Struct):
    id: int
    attempt: int
    at: datetime
    level: str
    message: str


class JobLogs:
    """Holds lines until the worker's upkeep stores them. A crash loses the last few seconds."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()  # a blocking handler logs from its thread
        self._waiting: dict[_Attempt, list[_Row]] = {}
        self._to_trim: set[int] = set()  # jobs that may have more lines stored than are kept
        self._size = 0
        self._dropped = 0

    def logger_for(self, ctx: Context) -> logging.LoggerAdapter[logging.Logger]:
        return _JobLogger(self, ctx)

    def add(self, ctx: Context, level: str, text: str) -> None:
        row = (ctx.id, ctx.attempt, time.time(), level, escaped(text))
        with self._lock:
            ctx.lines_logged += 1
            if ctx.lines_logged > LINES_KEPT or ctx.id in ctx.claim.earlier_runs:
                self._to_trim.add(ctx.id)
            self._keep(row)

    async def store(self) -> None:
        with self._lock:
            rows = self._take()
            to_trim = list(self._to_trim)
            self._to_trim.clear()
            if self._dropped:
                log.warning(
                    "%d lines of jobs' logs were not stored: too many waited", self._dropped
                )
                self._dropped = 0
        try:
            while rows:
                await self._db.execute(sql.store, *zip(*rows[:LINES_AT_ONCE], strict=True))
                del rows[:LINES_AT_ONCE]
            if to_trim:
                await self._db.execute(sql.trim, to_trim, LINES_KEPT)
        except DatabaseAway:
            with self._lock:
                self._to_trim.update(to_trim)
                for row in rows + self._take():
                    self._keep(row)
            raise

    def _keep(self, row: _Row) -> None:
        if self._size >= MOST_WAITING:
            self._dropped += 1
            return
        lines = self._waiting.setdefault(row[:2], [])
        lines.append(row)
        self._size += len(row[-1]) + _LINE_OVERHEAD
        if len(lines) > LINES_KEPT:
            self._size -= len(lines.pop(0)[-1]) + _LINE_OVERHEAD

    def _take(self) -> list[_Row]:
        rows = [row for lines in self._waiting.values() for row in lines]
        self._waiting.clear()
        self._size = 0
        return rows

    async def of_job(
        self, job_id: int, *, limit: int = 1000, before: int | None = None
    ) -> list[LogLine]:
        """Newest first. `before` is the id of the last line of the page above."""
        return [LogLine(**row) for row in await self._db.fetch(sql.of_job, job_id, before, limit)]


class _JobLogger(logging.LoggerAdapter[logging.Logger]):
    """Formats a line here, traceback included, since the log's handlers do not know the secrets."""

    logger = logging.getLogger("postbox.job")

    def __init__(self, logs: JobLogs, ctx: Context) -> None:
        self._logs = logs
        self._ctx = ctx

    @property
    def extra(self) -> dict[str, object]:  # type: ignore[override]
        ctx = self._ctx
        return {"job_id": ctx.id, "job": ctx.job.__jobspec__.name, "attempt": ctx.attempt}

    def process(self, msg: Any, kwargs: Any) -> tuple[Any, Any]:
        return msg, kwargs | {"extra": self.extra | (kwargs.get("extra") or {})}

    def log(
        self, level: int, msg: object, *args: object, stacklevel: int = 1, **kwargs: Any
    ) -> None:
        ctx = self._ctx
        is_printed = self.logger.isEnabledFor(level)
        # Only a claim with a lane has a worker to store its lines.
        is_stored = ctx.claim.lane and (is_printed or level >= logging.INFO)
        if not is_printed and not is_stored:
            return
        try:
            mask = ctx.mask
            text = formatted(msg, args, kwargs.get("exc_info"))
            masked = mask(text)
            if is_stored:
                self._logs.add(ctx, logging.getLevelName(level).lower(), masked)
            if not is_printed:
                return
            if masked != text or mask is not ctx.box.mask:  # otherwise handlers get the parts
                msg = masked
                args = ()
                kwargs.pop("exc_info", None)
            if kwargs.get("extra"):
                kwargs["extra"] = mask.within(kwargs["extra"])
            super().log(level, msg, *args, stacklevel=stacklevel + 1, **kwargs)
        except Exception:  # as in `logging`, a message that cannot be formatted fails nothing
            pass
