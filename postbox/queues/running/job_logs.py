"""`ctx.log`. Lines go to the process's log, and the last ones are stored for the job's page."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from postbox.database import Database, Queries
from postbox.queues.context import Context
from postbox.queues.errors import DatabaseAway
from postbox.queues.running.masking import MaskingLogger, formatted
from postbox.queues.running.outcomes import storable

sql = Queries(__file__)
log = logging.getLogger(__name__)
LINES_KEPT = 200  # of each attempt
MOST_WAITING = 100 * 2**20  # roughly in bytes, for all jobs together
_LINE_OVERHEAD = 500
_Row = tuple[int, int, datetime, str, str]  # job, attempt, time, level, message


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
        self._waiting: dict[tuple[int, int], deque[_Row]] = defaultdict(deque)
        self._size = self._dropped = 0

    def logger_for(self, ctx: Context) -> logging.LoggerAdapter[logging.Logger]:
        return _JobLogger(ctx)

    def add(self, ctx: Context, level: str, text: str) -> None:
        row = ctx.id, ctx.attempt, datetime.now(UTC), level, storable(ctx, text)
        with self._lock:
            self._keep(row)

    async def store(self) -> None:
        with self._lock:
            rows, dropped, self._dropped = self._take(), self._dropped, 0
        if dropped:
            log.warning(
                "%d lines of jobs' logs were not stored, since too many were waiting", dropped
            )
        if not rows:
            return
        columns = list(zip(*rows, strict=True))
        try:
            await self._db.fetch(sql.store, *columns)
        except DatabaseAway:
            with self._lock:
                for row in rows + self._take():
                    self._keep(row)
            raise
        await self._db.fetch(sql.trim, columns[0], LINES_KEPT)

    def _keep(self, row: _Row) -> None:
        if self._size >= MOST_WAITING:
            self._dropped += 1
            return
        lines = self._waiting[row[:2]]
        lines.append(row)
        self._size += len(row[-1]) + _LINE_OVERHEAD
        if len(lines) > LINES_KEPT:
            self._size -= len(lines.popleft()[-1]) + _LINE_OVERHEAD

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


class _JobLogger(MaskingLogger):
    def __init__(self, ctx: Context) -> None:
        extra = {"job_id": ctx.id, "job": ctx.job.__jobspec__.name, "attempt": ctx.attempt}
        super().__init__(extra, ctx.box.mask, [member.job for member in ctx.members or (ctx,)])
        self._ctx = ctx

    def log(
        self, level: int, msg: object, *args: object, stacklevel: int = 1, **kwargs: Any
    ) -> None:
        super().log(level, msg, *args, stacklevel=stacklevel + 1, **kwargs)
        # Only a claim with a lane has a worker to store its lines.
        if self._ctx.claim.lane and (level >= logging.INFO or self.isEnabledFor(level)):
            with suppress(
                Exception
            ):  # as in `logging`, a message that cannot be formatted fails nothing
                text = formatted(msg, args, kwargs.get("exc_info"))
                self._ctx.box.logs.add(self._ctx, logging.getLevelName(level).lower(), text)
