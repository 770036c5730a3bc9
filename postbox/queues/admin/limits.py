"""Limits: recording, charging, and an operator's changes."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import anyio
import msgspec

from postbox.database import Queries, to_json
from postbox.queues.admin.rows import records
from postbox.queues.checks import check_int, unknown
from postbox.queues.errors import DefinitionError, Duration, Held, UnknownId, to_seconds
from postbox.queues.gates import Gate
from postbox.queues.options import Limit

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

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
    def __init__(self, box: Postbox) -> None:
        self._box = box
        self.gates: defaultdict[str, Gate] = defaultdict(Gate)

    async def record(self) -> None:
        """Also refuses a job whose limits nobody has defined."""
        registry, db = self._box.registry, self._box.db
        declared = [
            {"name": name, "rule": limit.rule, "configured": name in registry.configured_limits}
            for name, limit in registry.limits.items()
        ]
        await db.execute(sql.record, to_json(declared))
        rules = await self._follow_database()
        for kind in registry.kinds.values():
            for name in kind.limits:
                if name not in rules:
                    how = f"A limit is defined in a job module's LIMITS, or under [limits.{name}]."
                    raise DefinitionError(f"{kind.name}: {unknown('limit', name, rules)} {how}")
                if "per_key" in rules[name] and "limit_ignores" not in kind.keys:
                    raise DefinitionError(
                        f"Limit {name} counts per key, so {kind.name} needs limit_by"
                    )

    def follow(self, rules: dict[str, dict[str, Any]]) -> None:
        for name, rule in rules.items():
            self.gates[name].follow(rule)

    async def spend(
        self,
        name: str,
        units: int = 1,
        *,
        share: str | None = None,
        job: int = 0,
        rate_only: bool = False,
    ) -> None:
        """Wait for the limit's rate, and charge it. Raises Held if its budget is spent or it is held."""
        gate = await self._gate(name)
        if check_int(units, "units", 0) > gate.rule.get("rate", units):
            raise DefinitionError(
                f"Limit {name} can never give {units} at once: its rate is {gate.rule['rate']}"
            )
        if not units:
            return
        charges = self._box.links.charges
        async with gate.turn(units):
            while (answer := await charges.fetchrow(sql.spend, name, job, share, units, rate_only))[
                "reason"
            ]:
                wait = max(
                    answer["wait"] or 0, 0
                )  # the limit may have opened while it was being asked
                if not answer["brief"]:
                    raise Held(name, answer["reason"], wait)
                await anyio.sleep(min(wait, 1) + 0.001)

    async def available(self, name: str, *, share: str | None = None, within: Duration = 0) -> int:
        """How many charges the limit could still give in that time."""
        await self._gate(name)
        return int(
            await self._box.links.charges.fetchval(
                sql.available, name, share, to_seconds(within, "within")
            )
        )

    async def list(self) -> list[LimitInfo]:
        return records(await self._box.db.fetch(sql.list), LimitInfo, "rule", "used_by")

    async def hold(self, name: str, reason: str, seconds: Duration | None = None) -> None:
        """Without `seconds`, until the limit's daily reset."""
        length = None if seconds is None else to_seconds(seconds, "seconds")
        if await self._box.db.fetchval(sql.hold, name, reason, length) is None:
            raise UnknownId(unknown("limit", name, await self._follow_database()))

    async def lift(self, name: str) -> None:
        """End a hold now."""
        await self._change(name, sql.lift)

    async def override(self, name: str, limit: Limit | None) -> None:
        """An operator's rule outlasts restarts. None goes back to the one that workers declared."""
        await self._change(name, sql.override, limit and to_json(limit.rule))

    async def _change(self, name: str, query: str, *args: Any) -> None:
        if not await self._box.db.fetchval(query, name, *args):
            raise UnknownId(unknown("limit", name, await self._follow_database()))
        await self._box.db.execute(sql.release_jobs, name)

    async def _gate(self, name: str) -> Gate:
        if not self.gates[name].rule and name not in (rules := await self._follow_database()):
            if name not in self._box.registry.limits:
                raise DefinitionError(unknown("limit", name, rules))
            await self.record()  # for a job that runs inline, before any worker has
        return self.gates[name]

    async def _follow_database(self) -> dict[str, dict[str, Any]]:
        rules: dict[str, dict[str, Any]] = msgspec.json.decode(
            await self._box.links.charges.fetchval(sql.rules) or "{}"
        )
        self.follow(rules)
        return rules
