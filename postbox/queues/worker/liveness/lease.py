"""Keeps the process's lease, from a thread with its own connection.

A blocked event loop therefore keeps its jobs. When even the thread cannot run, the watchdog renews.
"""

from __future__ import annotations

import asyncio
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple, NoReturn, Protocol

from postbox.database import Database, Queries, to_json
from postbox.masking import Masker
from postbox.queues.runtime.connections import PATIENT, EngineDatabase, EnginePool
from postbox.queues.worker.liveness.exit_notes import deliver_notes, leave_note
from postbox.queues.worker.liveness.watchdog_link import WatchdogLink
from postbox.queues.worker.status import TROUBLE

sql = Queries(__file__)
log = logging.getLogger("postbox.worker")

# Shares of the lease.
RENEW_EVERY = 0.2
OVERDUE_AFTER = 0.3
STOP_JOBS_AFTER = 0.7
EXIT_AFTER_ANOTHER = 0.25
CHECK_EVERY = 0.04

EXIT_STUCK = 70
EXIT_TAKES = 1  # seconds after which the jobs of a process that is exiting may run elsewhere


class Registration(NamedTuple):
    queues: Sequence[str]
    names: Sequence[str]
    missing: str  # JSON: a job's name to the reason why it cannot run here
    schedules: Sequence[str]
    limits: Sequence[str]


class Holder(Protocol):
    """The thread calls `lease_changed` on the holder's loop. The others only read."""

    def lease_changed(self) -> None: ...

    def latest_deadline(self) -> float | None:
        """Of the jobs that it holds."""

    def blocker_deadline(self) -> float | None:
        """Of the job that the event loop is running just now, or else the latest."""

    def blocker_runs(self) -> str | None:
        """That job's run as a timeout, for postbox.settle."""

    def describe_pools(self) -> object: ...


class ProcessLease:
    def __init__(self, url: str, seconds: float, holder: Holder) -> None:
        self.process = secrets.randbits(63)
        self.seconds = seconds
        self.is_lost = False
        """Others have taken this process's jobs. It can go on only under a new id."""
        self.is_kept = False
        """The thread has a connection. Until then, handlers could take the server's last ones."""
        self._url = url
        self._holder = holder
        self._loop = asyncio.get_running_loop()
        self._watchdog = WatchdogLink()
        self._longest_timeout = 0.0
        self._renewed_at = monotonic()
        self._loop_answered_at = monotonic()
        self._wake_thread: Callable[[], object] | None = None
        self._is_stopped = False

    @property
    def is_safe(self) -> bool:
        """Whether nobody else can be about to run this process's jobs."""
        return self._was_renewed_within(STOP_JOBS_AFTER)

    @property
    def is_current(self) -> bool:
        """Whether the database answered the latest renewal."""
        return self._was_renewed_within(OVERDUE_AFTER)

    async def begin(self, db: Database, registration: Registration) -> None:
        await deliver_notes(lambda process: acquit(db, process))
        self._renewed_at = monotonic()
        identity = (self.process, socket.gethostname(), os.getpid())
        await db.execute(sql.register, *identity, self.seconds, *registration)
        await db.execute(sql.retire)
        self._watchdog.start(self._url, self.process, self.seconds)
        threading.Thread(target=self._run_thread, name="postbox lease", daemon=True).start()

    def allow_for_timeout(self, seconds: float) -> None:
        """A job may hold the interpreter for so long before the watchdog has heard of it."""
        self._longest_timeout = max(self._longest_timeout, seconds)
        self._beat()

    def stop(self) -> None:
        self._is_stopped = True
        self._watchdog.stop()
        with suppress(RuntimeError):  # its loop has just closed
            if self._wake_thread:
                self._wake_thread()

    async def leave(self, db: Database) -> None:
        """Gives back whatever is still claimed, at no cost to those jobs."""
        self.stop()
        seen_at = await db.fetchval(sql.leave, self.process, 0, None)
        await db.execute(sql.reap, self.process, seen_at)
        await db.execute(sql.retire)

    async def exit(self, db: Database, why: str, last_runs: str | None = None) -> NoReturn:
        """Ends the process, the only way left to stop a job. Only `last_runs` cost a try."""
        self._is_stopped = True
        try:
            async with asyncio.timeout(EXIT_TAKES):
                await db.execute(sql.leave, self.process, EXIT_TAKES, last_runs)
        except (*TROUBLE, TimeoutError):
            leave_note(self.process)
        finally:
            _exit_now(why)

    def _was_renewed_within(self, share: float) -> bool:
        since = monotonic() - self.seconds * share
        if self._renewed_at <= since:
            self._renewed_at = max(self._renewed_at, self._watchdog.renewed_at())
        return not self.is_lost and self._renewed_at > since

    def _beat(self) -> None:
        deadline = self._holder.latest_deadline()
        patient_until = max(deadline or 0, monotonic() + self._longest_timeout)
        self._watchdog.beat(self._renewed_at, patient_until, holds_jobs=deadline is not None)

    def _run_thread(self) -> None:
        asyncio.run(self._keep())

    async def _keep(self) -> None:
        pool = EnginePool(self._url)
        db = EngineDatabase(pool, PATIENT, silence=self.seconds * OVERDUE_AFTER)
        loop = asyncio.get_running_loop()
        stopped = asyncio.Event()
        self._wake_thread = lambda: loop.call_soon_threadsafe(stopped.set)
        try:
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._renew(db))
                await self._guard(db, stopped)
                renewing.cancel()
        finally:
            pool.close()

    async def _renew(self, db: Database) -> None:
        has_warned = False
        while not self.is_lost:
            asked_at = monotonic()
            pools = to_json(self._holder.describe_pools())
            try:
                was_renewed = await db.fetchval(sql.renew, self.process, self.seconds, pools)
            except TROUBLE as error:
                if not self.is_kept and not has_warned:
                    has_warned = True
                    cause = Masker([self._url])(str(error))
                    log.warning("no job starts until the lease has a connection: %s", cause)
                await asyncio.sleep(min(0.25, self.seconds * RENEW_EVERY))
                continue
            self.is_lost = not was_renewed
            self._renewed_at = max(self._renewed_at, asked_at)
            if not self.is_kept:
                self.is_kept = True
                with suppress(RuntimeError):  # the loop has just closed
                    self._loop.call_soon_threadsafe(self._holder.lease_changed)
            await asyncio.sleep(self.seconds * RENEW_EVERY)

    async def _guard(self, db: Database, stopped: asyncio.Event) -> None:
        unsafe_since = None
        told = (True, False)
        now = monotonic()
        while not self._is_stopped and not self._loop.is_closed():
            if monotonic() - now > self.seconds / 2:
                self._note_answer()  # the whole process stood still, so the loop had no chance
            now = monotonic()
            self._beat()
            unsafe_since = None if self.is_safe else unsafe_since or now
            deadline = self._holder.blocker_deadline()
            if deadline is None:
                self._note_answer()
            elif unsafe_since and now - unsafe_since > self.seconds * EXIT_AFTER_ANOTHER:
                leave_note(self.process)
                _exit_now("the lease cannot be renewed, and a job will not stop")
            elif now > max(deadline, self._loop_answered_at) + self.seconds:
                why = "the event loop is stuck past a job's timeout"
                await self.exit(db, why, self._holder.blocker_runs())

            state = (self.is_safe, self.is_lost)
            with suppress(RuntimeError):  # the loop has just closed
                if state != told:
                    self._loop.call_soon_threadsafe(self._holder.lease_changed)
                if deadline is not None:
                    self._loop.call_soon_threadsafe(self._note_answer)
            told = state
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), self.seconds * CHECK_EVERY)

    def _note_answer(self) -> None:
        self._loop_answered_at = monotonic()


async def acquit(db: Database, process: int) -> bool:
    """Takes back the crash that a process's silence was counted as."""
    return bool(await db.fetchval(sql.acquit, process))


def _exit_now(why: str) -> NoReturn:
    log.critical("exiting: %s", why)
    logging.shutdown()
    os._exit(EXIT_STUCK)
