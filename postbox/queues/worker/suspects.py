"""Keeps jobs that were in crashes apart, until the one that causes them is alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from time import monotonic

from postbox.queues.context import Context

SUSPECT, SINGLY, ALONE = 2, 3, 4  # crashes; postbox.lane gives each a lane of its own
CLEAR_FOR = 30
THEN_GIVE_WAY_FOR = 300


class Suspects:
    """After two crashes a job runs with few other suspects, after three with none, and after four all alone."""

    def __init__(self, held: Callable[[], Iterable[Context]], busy: Callable[[], bool]) -> None:
        self._held = held
        self._busy = busy
        self._running: dict[Context, int] = {}
        self._clearing_since = -math.inf
        self._wanted_at = -math.inf

    def room(self, crashes: int, slots: int) -> int:
        """How many jobs with so many crashes may start now."""
        now = monotonic()
        if self._running:
            held = set(self._held())
            self._running = {ctx: level for ctx, level in self._running.items() if ctx in held}
        worst = max(self._running.values(), default=0)
        if worst >= ALONE:
            return 0
        if crashes >= ALONE:
            if not self._busy():
                self._clearing_since = -math.inf
                return 1
            if now - self._clearing_since > CLEAR_FOR + THEN_GIVE_WAY_FOR:
                self._clearing_since = now
            self._wanted_at = now
            return 0
        if now - self._clearing_since < CLEAR_FOR and now - self._wanted_at < 2:
            return 0
        if crashes < SUSPECT:
            return slots
        if crashes == SINGLY or worst == SINGLY:
            return int(not self._running)
        return max(0, max(1, slots // 8) - len(self._running))

    def started(self, calls: list[Context], crashes: int) -> None:
        if crashes >= SUSPECT:
            self._running |= dict.fromkeys(calls, crashes)
