"""Keeps the process's lease from a thread with its own connection, so that a blocked event loop does not lose it."""

from __future__ import annotations

import asyncio
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import NoReturn, Protocol

import asyncpg

from postbox.database import Queries, to_json
from postbox.queues.errors import DatabaseAway
from postbox.queues.link import Link

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")

# Shares of the lease.
RENEW_EVERY = 0.2
STOP_JOBS_AFTER = 0.7
EXIT_AFTER_ANOTHER = 0.25
EXIT_STUCK = 70


class Holder(Protocol):
    """The thread only reads these; it calls `lease_changed` on the holder's loop."""

    def lease_changed(self) -> None: ...
    def latest_deadline(self) -> float | None: ...
    def describe_pools(self) -> object: ...


class Lease:
    def __init__(self, url: str, seconds: float, holder: Holder) -> None:
        self.process = secrets.randbits(63)
        self.seconds = seconds
        self.lost = False
        """Others have taken this process's jobs. It can go on only under a new id."""
        self._url = url
        self._holder = holder
        self._loop = asyncio.get_running_loop()
        self._renewed = self._answered = monotonic()
        self._connected_since: float | None = 0
        self._stop: Callable[[], object] | None = None
        self._stopped = False

    @property
    def safe(self) -> bool:
        """Whether nobody else can be about to run this process's jobs."""
        return not self.lost and monotonic() - self._renewed < self.seconds * STOP_JOBS_AFTER

    @property
    def current(self) -> bool:
        """Whether the database answered the latest renewal."""
        return not self.lost and monotonic() - self._renewed < self.seconds * RENEW_EVERY * 1.5

    @property
    def may_judge_others(self) -> bool:
        """After an outage, everyone gets a whole lease to renew in."""
        since = self._connected_since
        return since is not None and (not since or monotonic() - since > self.seconds)

    async def begin(
        self, link: Link, queues: list[str], names: list[str], missing: dict[str, str]
    ) -> None:
        self._renewed = monotonic()
        identity = (self.process, socket.gethostname(), os.getpid())
        await link.fetch(sql.register, *identity, self.seconds, queues, names, to_json(missing))
        threading.Thread(
            target=lambda: asyncio.run(self._keep()), name="postbox lease", daemon=True
        ).start()

    def stop(self) -> None:
        self._stopped = True
        with suppress(RuntimeError):  # its loop has just closed
            if self._stop:
                self._stop()

    async def leave(self, link: Link, *, after: float = 0) -> None:
        """Gives back whatever is still claimed, at no cost to those jobs."""
        self.stop()
        await link.fetch(sql.leave, self.process, after or -1)
        await link.fetch(sql.reap, 10**9)

    async def _keep(self) -> None:
        link = Link(self._url, patience=self.seconds * RENEW_EVERY * 1.5)
        loop, renewing = asyncio.get_running_loop(), asyncio.create_task(self._renew(link))
        stopped = asyncio.Event()
        self._stop = lambda: loop.call_soon_threadsafe(stopped.set)
        try:
            await self._guard(stopped)
        finally:
            renewing.cancel()
            link.drop()

    async def _renew(self, link: Link) -> None:
        while not self.lost:
            asked = monotonic()
            try:
                renewed = await link.fetchval(
                    sql.renew, self.process, self.seconds, to_json(self._holder.describe_pools())
                )
            except (DatabaseAway, asyncpg.PostgresError):
                self._connected_since = None
                await asyncio.sleep(min(0.25, self.seconds * RENEW_EVERY))
                continue
            if self._connected_since is None:
                self._connected_since = asked
            self._renewed, self.lost = asked, not renewed
            await asyncio.sleep(self.seconds * RENEW_EVERY)

    async def _guard(self, stopped: asyncio.Event) -> None:
        """Exits the process when that is the only way left to stop its jobs."""
        unsafe_since, told, now = None, (True, False), monotonic()
        while not self._stopped and not self._loop.is_closed():
            if (
                monotonic() - now > self.seconds / 2
            ):  # the whole process was frozen, so the loop has had no chance
                self._answer()
            now, deadline = monotonic(), self._holder.latest_deadline()
            unsafe_since = None if self.safe else unsafe_since or now
            if (
                deadline is not None
                and unsafe_since
                and now - unsafe_since > self.seconds * EXIT_AFTER_ANOTHER
            ):
                exit_now("the lease cannot be renewed, and a job will not stop")
            if deadline is not None and now > max(deadline, self._answered) + self.seconds:
                exit_now("the event loop is stuck past its jobs' timeouts")
            with suppress(RuntimeError):
                if told != (told := (self.safe, self.lost)):
                    self._loop.call_soon_threadsafe(self._holder.lease_changed)
                if deadline is not None:
                    self._loop.call_soon_threadsafe(self._answer)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), self.seconds * 0.04)

    def _answer(self) -> None:
        self._answered = monotonic()


def exit_now(why: str) -> NoReturn:
    log.critical("exiting: %s", why)
    logging.shutdown()
    os._exit(EXIT_STUCK)
