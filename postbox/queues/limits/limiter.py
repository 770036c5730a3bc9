"""Records this process's limits, follows their rules, and charges running jobs' requests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import anyio
import msgspec

from postbox.database import Queries, to_json
from postbox.queues.definition.checks import check_int, unknown
from postbox.queues.definition.registry import Registry
from postbox.queues.errors import DefinitionError, Duration, Held, to_seconds
from postbox.queues.limits.gates import Gate
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool

sql = Queries(__file__)
Rules = dict[str, dict[str, Any]]


class Limiter:
    def __init__(self, pool: EnginePool, registry: Callable[[], Registry]) -> None:
        self.gates: defaultdict[str, Gate] = defaultdict(Gate)
        self._db = EngineDatabase(pool, PATIENT, silence=15, waiting=1)
        self._registry = registry

    async def record(self) -> None:
        """Also refuses a job whose limits nobody has defined."""
        registry = self._registry()
        declared = [
            {"name": name, "rule": limit.rule, "configured": name in registry.configured_limits}
            for name, limit in registry.limits.items()
        ]
        if declared:
            await self._db.execute(sql.record, to_json(declared))
            await self._db.execute(sql.revive, list(registry.limits))
        rules = await self.read_rules()
        for spec in registry.specs.values():
            for name in spec.limits:
                if name not in rules:
                    raise DefinitionError(
                        f"{spec.name}: {unknown('limit', name, rules)} "
                        f"A limit is defined in a job module's LIMITS, or under [limits.{name}]."
                    )
                if "per_key" in rules[name] and "limit_ignores" not in spec.keys:
                    raise DefinitionError(
                        f"Limit {name} counts per key, so {spec.name} needs limit_by"
                    )

    async def read_rules(self) -> Rules:
        return self.follow(await self._db.fetchval(sql.rules))

    def follow(self, rules_json: str) -> Rules:
        rules: Rules = msgspec.json.decode(rules_json)
        for name, rule in rules.items():
            self.gates[name].follow(rule)
        return rules

    def reset_gates(self) -> None:
        for gate in self.gates.values():
            gate.reset()

    async def spend(
        self,
        name: str,
        units: int = 1,
        *,
        share: str | None = None,
        job: int = 0,
        rate_only: bool = False,
    ) -> None:
        """Wait for the limit's rate, and charge it. Raises Held if it is spent or held."""
        gate = await self._gate(name)
        if check_int(units, "units", 0) > gate.rule.get("rate", units):
            raise DefinitionError(
                f"Limit {name} can never give {units} at once: its rate is {gate.rule['rate']}"
            )
        if not units:
            return
        async with gate.turn(units):
            while True:
                answer = await self._db.fetchone(sql.spend, name, job, share, units, rate_only)
                if not answer["refused_by"]:
                    return
                wait = max(answer["wait"] or 0, 0)  # it may have opened while it was being asked
                if answer["refused_by"] != "rate":
                    raise Held(name, answer["reason"], wait)
                await anyio.sleep(min(wait, 1) + 0.001)

    async def available(self, name: str, *, share: str | None = None, within: Duration = 0) -> int:
        """How many charges the limit could still give in that time."""
        await self._gate(name)
        seconds = to_seconds(within, "within")
        return int(await self._db.fetchval(sql.available, name, share, seconds))

    async def _gate(self, name: str) -> Gate:
        if not self.gates[name].rule:
            rules = await self.read_rules()
            if name not in rules and name not in self._registry().limits:
                raise DefinitionError(unknown("limit", name, rules))
            if name not in rules:
                await self.record()  # for a job that runs inline, before any worker has
        return self.gates[name]
