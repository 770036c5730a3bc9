"""Jobs that were claimed before a slot was free, so that brief ones need not wait for a claim."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic

from postbox.queues.context import Context

SECONDS_AHEAD = 0.02
MOST_PER_SLOT = 20
GIVE_BACK_AFTER = 0.1  # seconds in which they did not get a slot, as behind long jobs


class Lookahead:
    def __init__(self, put_back: Callable[[Context], None]) -> None:
        self.count = 0
        self.wanted = 0
        """How many to hold. 0 unless jobs are pouring through."""
        self._put_back = put_back
        self._batches: deque[tuple[float, list[Context]]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def __iter__(self) -> Iterator[Context]:
        for _, calls in list(self._batches):
            yield from list(calls)

    @property
    def room(self) -> int:
        """0 until half of them have started, so that claims are large."""
        return self.wanted - self.count if self.count <= self.wanted // 2 else 0

    def follow_rate(self, jobs_a_second: float, slots: int) -> None:
        self.wanted = min(int(jobs_a_second * SECONDS_AHEAD), MOST_PER_SLOT * slots)

    def add(self, calls: list[Context]) -> None:
        if calls:
            self.count += len(calls)
            self._batches.append((monotonic(), calls))
            self._watch()

    def take(self, most: int) -> list[Context]:
        """The next calls, all of one lane."""
        calls = self._batches[0][1]
        taken = calls[:most]
        del calls[:most]
        if not calls:
            self._batches.popleft()
        self.count -= len(taken)
        return taken

    def give_back(self) -> None:
        self.wanted = 0
        while self.count:
            for ctx in self.take(self.count):
                self._put_back(ctx)

    def _watch(self) -> None:
        if self._batches and not self._timer:
            delay = self._batches[0][0] + GIVE_BACK_AFTER - monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay + 0.001, self._check)

    def _check(self) -> None:
        self._timer = None
        if self._batches and monotonic() - self._batches[0][0] >= GIVE_BACK_AFTER:
            self.give_back()
        self._watch()
