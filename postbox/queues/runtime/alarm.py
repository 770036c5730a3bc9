"""A sleep that others can cut short."""

from __future__ import annotations

import asyncio
import math

TIMER_STEP = 0.001  # loops count in milliseconds, and would otherwise wake just too early
LONGEST_SLEEP = 86_400


class Alarm:
    """A ring is kept until the next sleep, so none is missed."""

    def __init__(self) -> None:
        self._rung = False
        self._sleeper: asyncio.Future[None] | None = None

    @property
    def asleep(self) -> bool:
        return self._sleeper is not None and not self._rung

    def ring(self) -> None:
        self._rung = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def sleep(self, seconds: float = math.inf) -> None:
        if not self._rung:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            timer = None
            if seconds != math.inf:
                delay = min(max(seconds, 0) + TIMER_STEP, LONGEST_SLEEP)
                timer = loop.call_later(delay, self.ring)
            try:
                await self._sleeper
            finally:
                self._sleeper = None
                if timer:
                    timer.cancel()
        self._rung = False
