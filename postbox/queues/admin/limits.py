"""What operators see and change of limits."""

from __future__ import annotations

from datetime import datetime
from typing import Any, NoReturn

import msgspec

from postbox.database import Database, Queries, to_json
from postbox.queues.admin.rows import records
from postbox.queues.definition.checks import unknown
from postbox.queues.errors import Duration, UnknownId, to_seconds
from postbox.queues.limits.limiter import Limiter
from postbox.queues.options import Limit

sql = Queries(__file__)


class LimitInfo(msgspec.Struct):
    name: str
    rule: dict[str, Any]
    overridden: bool
    held_until: datetime | None
    hold_reason: str | None
    used_in_period: int
    running: int
    used_today: int
    used_by: dict[str, int]
    resets_at: datetime
    forecast: int  # the day's use, at its pace so far


class Limits:
    def __init__(self, db: Database, limiter: Limiter) -> None:
        self._db = db
        self._limiter = limiter
        self.spend = limiter.spend
        self.available = limiter.available

    async def list(self) -> list[LimitInfo]:
        """The limits that some running process declares or uses."""
        return records(await self._db.fetch(sql.list), LimitInfo, "rule", "used_by")

    async def hold(self, name: str, reason: str, seconds: Duration | None = None) -> None:
        """Stop a limit's jobs for `seconds`, or else until its daily reset."""
        length = None if seconds is None else to_seconds(seconds, "seconds")
        if await self._db.fetchval(sql.hold, name, reason, length) is None:
            await self._refuse(name)

    async def lift(self, name: str) -> None:
        """End a hold now."""
        await self._change(name, sql.lift)

    async def override(self, name: str, limit: Limit | None) -> None:
        """Replace a limit's rule, also across restarts. None goes back to the declared one."""
        await self._change(name, sql.override, limit and to_json(limit.rule))

    async def _change(self, name: str, query: str, *args: Any) -> None:
        if not await self._db.fetchval(query, name, *args):
            await self._refuse(name)
        await self._db.execute(sql.release_jobs, name)

    async def _refuse(self, name: str) -> NoReturn:
        raise UnknownId(unknown("limit", name, await self._limiter.read_rules()))
