"""Paces this process's use of each limit. The database stays the authority across hosts."""

from __future__ import annotations

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

import anyio
from aiolimiter import AsyncLimiter

BURST_SECONDS = 0.1
SLACK = 0.25  # of one charge, so that waking a little late loses no rate


class Gate:
    def __init__(self) -> None:
        self.rule: dict[str, Any] = {}
        self.closed_until = 0.0
        self.opens_at = 0.0  # as far as is known; it is asked again sooner, at closed_until
        self._pacer: AsyncLimiter | None = None
        self._burst = 1
        self._waiting = 0

    @property
    def per_key(self) -> bool:
        return "per_key" in self.rule

    @property
    def lacks_slot(self) -> bool:
        """Closed until a running job ends, rather than until a known time."""
        return self.opens_at == math.inf

    @property
    def margin(self) -> float:
        """How long after its charge a call may start."""
        return self.rule["margin"] if "rate" in self.rule else math.inf

    @property
    def interval(self) -> float:
        return self.rule["per"] / self.rule["rate"] if self._pacer else 0.0

    def follow(self, rule: dict[str, Any]) -> None:
        if rule != self.rule:
            self.rule = rule
            self.reset()

    def reset(self) -> None:
        self.closed_until = 0
        self._pacer = None
        if "rate" in self.rule and not self.per_key:
            interval = self.rule["per"] / self.rule["rate"]
            self._burst = max(1, min(math.floor(BURST_SECONDS / interval), self.rule["rate"] // 10))
            self._pacer = AsyncLimiter(self._burst + SLACK, (self._burst + SLACK) * interval)

    def room(self, wanted: int) -> int:
        """How many calls may start now. Running jobs that wait their turn go first."""
        if monotonic() < self.closed_until:
            return 0
        if self._pacer is None:
            return wanted
        room = 0 if self._waiting else min(wanted, self._burst)
        while room and not self._pacer.has_capacity(room):
            room //= 2
        if not room:
            self.close(self.interval, look_after=min(self.interval * self._burst * SLACK / 2, 1))
        return room

    def close(self, seconds: float, *, look_after: float = math.inf) -> None:
        now = monotonic()
        self.opens_at = now + seconds
        self.closed_until = now + min(seconds, look_after)

    def reopen(self) -> None:
        self.close(0)

    async def count(self, calls: int) -> None:
        """Notes calls that have started. It never waits."""
        if self._pacer and self._pacer.has_capacity(calls):
            await self._pacer.acquire(calls)

    @asynccontextmanager
    async def turn(self, units: int) -> AsyncIterator[None]:
        """No new job starts under this rate until the block has made its charge."""
        self._waiting += 1
        try:
            while pacer := self._pacer:
                # A new rule, or a jump of the clock, replaces the pacer.
                with anyio.move_on_after(1):
                    await pacer.acquire(min(units, self._burst))
                    break
            yield
        finally:
            self._waiting -= 1
