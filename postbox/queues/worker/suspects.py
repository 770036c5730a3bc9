"""Keeps jobs that were in crashes apart, until the one that causes them is alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from time import monotonic

from postbox.queues.context import Context

# Counts of crashes. postbox.lane gives each a lane of its own.
SUSPECT = 2  # runs with few other suspects
SINGLY = 3  # runs with no other suspect
ALONE = 4  # runs with no other job

SLOTS_PER_SUSPECT = 8
CLEAR_FOR = 30  # seconds for which a process claims nothing, so that a job can run alone
THEN_GIVE_WAY_FOR = 300
STILL_WANTED_FOR = 2


class Suspects:
    def __init__(self, held: Callable[[], Iterable[Context]], busy: Callable[[], bool]) -> None:
        self._held = held
        self._busy = busy
        self._running: dict[Context, int] = {}
        self._clearing_since = -math.inf
        self._wanted_at = -math.inf

    def room(self, crashes: int, slots: int) -> float:
        """How many jobs with so many crashes may start now, in a pool with so many slots."""
        if self._running:
            held = set(self._held())
            self._running = {ctx: level for ctx, level in self._running.items() if ctx in held}
        worst = max(self._running.values(), default=0)
        if worst >= ALONE:
            return 0
        if crashes >= ALONE:
            return self._room_to_run_alone()
        if self._is_clearing():
            return 0
        if crashes < SUSPECT:
            return math.inf
        if SINGLY in (crashes, worst):
            return 0 if self._running else 1
        return max(0, max(1, slots // SLOTS_PER_SUSPECT) - len(self._running))

    def note_started(self, calls: list[Context], crashes: int) -> None:
        if crashes >= SUSPECT:
            self._running |= dict.fromkeys(calls, crashes)

    def _room_to_run_alone(self) -> int:
        if not self._busy():
            self._clearing_since = -math.inf
            return 1
        now = monotonic()
        if now - self._clearing_since > CLEAR_FOR + THEN_GIVE_WAY_FOR:
            self._clearing_since = now
        self._wanted_at = now
        return 0

    def _is_clearing(self) -> bool:
        now = monotonic()
        return now - self._clearing_since < CLEAR_FOR and now - self._wanted_at < STILL_WANTED_FOR
