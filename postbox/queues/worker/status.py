"""Logs trouble with the database when it begins, changes and ends."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import asyncpg

from postbox.queues.errors import DatabaseAway

log = logging.getLogger("postbox.worker")
CALM_FOR = 1  # seconds: reads may work while writes do not
TROUBLE = (DatabaseAway, asyncpg.PostgresError)


class DatabaseStatus:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._reported: set[str] = set()
        self._troubled_at = 0.0

    def report(self, error: Exception, effect: str = "work is paused") -> None:
        self._troubled_at = monotonic()
        trouble = self._mask(str(error))
        if trouble not in self._reported:
            self._reported.add(trouble)
            log.warning("%s: %s", effect, trouble)

    def report_success(self) -> None:
        if self._reported and monotonic() - self._troubled_at > CALM_FOR:
            self._reported.clear()
            log.info("the database works again")

    @contextmanager
    def reporting(self, effect: str = "work is paused") -> Iterator[None]:
        """Ends the block at trouble with the database, and reports that instead of raising it."""
        try:
            yield
        except TROUBLE as error:
            self.report(error, effect)
