"""Long polling for collector jobs. A waiting poll holds no database connection."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import anyio

from postbox import Lease, Postbox, Release
from postbox.handlers.instagram.jobs.scrape import InstagramScrape, JobType
from postbox.handlers.instagram.settings import CollectorSettings
from postbox.handlers.instagram.store import fleet


class Assignment(NamedTuple):
    lease: Lease
    job_type: JobType
    account_id: str | None


class LongPolls:
    def __init__(self, box: Postbox, settings: CollectorSettings) -> None:
        self._box = box
        self._settings = settings
        self._waits: set[anyio.CancelScope] = set()
        self._closed = False

    async def poll(
        self, token_id: int, *, limit: int, wait: float, has_left: Callable[[], bool]
    ) -> tuple[list[Assignment], fleet.Turn]:
        """Wait up to `wait` seconds for work and the collector's turn, and lease `limit` jobs."""
        deadline = time.monotonic() + wait
        turn = await fleet.check_in(self._box.db, token_id)
        while not turn.revoked and not self._closed:
            if turn.seconds_away:
                if not await self._wait_for_turn(turn, deadline):
                    break
            elif leases := await self._lease(token_id, limit):
                assignments = [] if has_left() else await self._take_turn(token_id, leases)
                if assignments:
                    return assignments, turn
                # Meanwhile its collector hung up, was rested or revoked, or got another poll's job.
                await self._release(token_id, leases)
            elif await self._wait_for_work(deadline):
                continue
            else:
                break
            if has_left():
                break
            turn = await fleet.check_in(self._box.db, token_id)
        return [], turn

    def close(self) -> None:
        """Answer every waiting poll now, so that none holds up a shutdown."""
        self._closed = True
        for scope in self._waits:
            scope.cancel()

    async def _lease(self, token_id: int, limit: int) -> list[Lease]:
        return await self._box.remote.lease(
            [InstagramScrape], holder=str(token_id), limit=limit, seconds=self._settings.lease
        )

    async def _take_turn(self, token_id: int, leases: list[Lease]) -> list[Assignment]:
        """Empty if it is not the collector's turn after all."""
        handles = [lease.job.username for lease in leases]
        wanted = await fleet.take_turn(self._box.db, token_id, handles, self._settings.pace)
        return list(map(_assignment, leases, wanted))

    async def _release(self, token_id: int, leases: list[Lease]) -> None:
        for lease in leases:
            await self._box.remote.fail(lease.id, lease.token, Release(0), holder=str(token_id))

    async def _wait_for_turn(self, turn: fleet.Turn, deadline: float) -> bool:
        remaining = max(0, deadline - time.monotonic())
        with self._until_closed():
            await anyio.sleep(min(turn.seconds_away, remaining))
        return turn.seconds_away <= remaining

    async def _wait_for_work(self, deadline: float) -> bool:
        remaining = deadline - time.monotonic()
        with self._until_closed():
            return remaining > 0 and await self._box.remote.wait([InstagramScrape], remaining)
        return False

    @contextmanager
    def _until_closed(self) -> Iterator[None]:
        with anyio.CancelScope() as scope:
            if self._closed:
                scope.cancel()
            self._waits.add(scope)
            try:
                yield
            finally:
                self._waits.discard(scope)


def _assignment(lease: Lease, wanted: fleet.Wanted) -> Assignment:
    """An import asks for the handle's present owner, and a daily scrape for one account."""
    if wanted.by_an_import or lease.job.job_type == "watcher_import":
        return Assignment(lease, "watcher_import", None)
    return Assignment(lease, "daily_scrape", wanted.account_id)
