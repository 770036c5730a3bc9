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
        self._box, self._settings = box, settings
        self._waits: set[anyio.CancelScope] = set()
        self._closed = False

    async def poll(
        self, token_id: int, *, limit: int, wait: float, has_left: Callable[[], bool]
    ) -> tuple[list[Assignment], fleet.Turn]:
        """Return up to `limit` leases once there are any and it is the collector's turn, or none after `wait`."""
        db, remote, holder = self._box.db, self._box.remote, str(token_id)
        deadline = time.monotonic() + wait
        turn = await fleet.check_in(db, token_id)
        while not turn.revoked and not self._closed:
            if turn.seconds_away:
                if not await self._wait_for_turn(turn, deadline):
                    break
            elif leases := await remote.lease(
                [InstagramScrape], holder=holder, limit=limit, seconds=self._settings.lease
            ):
                handles = [lease.job.username for lease in leases]
                if not has_left() and (
                    wanted := await fleet.take_turn(db, token_id, handles, self._settings.pace)
                ):
                    return list(map(_assignment, leases, wanted)), turn
                # While this poll waited, its collector hung up, was rested or revoked, or was served by another poll.
                for lease in leases:
                    await remote.fail(lease.id, lease.token, Release(0), holder=holder)
            elif await self._wait_for_work(deadline):
                continue
            else:
                break
            if has_left():
                break
            turn = await fleet.check_in(db, token_id)
        return [], turn

    def close(self) -> None:
        """Answer every waiting poll now, so that none holds up a shutdown."""
        self._closed = True
        for scope in self._waits:
            scope.cancel()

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
    """An import wants whoever has the handle now; a daily scrape wants the account, under whichever handle."""
    if wanted.by_an_import or lease.job.job_type == "watcher_import":
        return Assignment(lease, "watcher_import", None)
    return Assignment(lease, "daily_scrape", wanted.account_id)
