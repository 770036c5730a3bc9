"""Takes the jobs from processes that have fallen silent.

Silence is timed on this process's own monotonic clock, so a step of any other reaps nobody.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from time import monotonic

import anyio

from postbox.database import Queries
from postbox.queues.runtime.connections import CONTENTION, PATIENT, EngineDatabase, EnginePool
from postbox.queues.worker.liveness.lease import ProcessLease
from postbox.queues.worker.status import TROUBLE, DatabaseStatus

sql = Queries(__file__)
LOOKS_IN_A_LEASE = 10
# A newcomer takes the database's word for so much of a lease. A live process renews in the rest.
MOST_CREDIT = 0.7


class Reaper:
    def __init__(
        self,
        pool: EnginePool,
        status: DatabaseStatus,
        lease: Callable[[], ProcessLease],
        reaped: Callable[[], None],
    ) -> None:
        self.expects_work = False
        """Whether a process seems dead, but has not been watched for long enough."""
        self._pool = pool
        self._db = EngineDatabase(pool, PATIENT, silence=120)
        self._status = status
        self._lease = lease
        self._reaped = reaped
        self._lock = asyncio.Lock()
        self._silent_since: dict[tuple[int, datetime], float] = {}
        self._is_first_look = True
        self._began = monotonic()
        self._outage_at = -float("inf")

    async def run(self) -> None:
        while True:
            await self.look()
            await anyio.sleep(min(self._lease().seconds / LOOKS_IN_A_LEASE, 1))

    async def look(self) -> None:
        async with self._lock:
            try:
                await self._reap_silent()
            except TROUBLE as error:
                self._outage_at = monotonic()
                self._status.report(error)

    async def _reap_silent(self) -> None:
        others = await self._db.fetch(sql.others, self._lease().process)
        now = monotonic()
        if not self._lease().is_current:
            self._outage_at = now
        earlier = self._silent_since
        self._silent_since = {}
        self.expects_work = False
        due = []
        for process, seen_at, lease, silence, is_gone in others:
            credit = min(max(silence, 0), lease * MOST_CREDIT) if self._is_first_look else 0
            since = earlier.get((process, seen_at), now - credit)
            self._silent_since[process, seen_at] = since
            # After an outage, everyone gets a whole lease to renew in.
            if is_gone or now - max(since, self._outage_at) > lease:
                shared_trouble = not is_gone and self._pool.trouble_at > max(since, self._began)
                due.append((process, seen_at, shared_trouble))
            elif silence > lease:
                self.expects_work = True
        self._is_first_look = False

        for process, seen_at, is_blameless in due:
            with suppress(*CONTENTION):  # the next look tries again
                if await self._db.fetchval(sql.reap, process, seen_at, is_blameless):
                    self._reaped()
        if due:
            await self._db.execute(sql.retire)
