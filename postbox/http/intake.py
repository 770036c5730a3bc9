"""Lets the jobs of requests that arrive together share one statement and one commit."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from postbox.queues.errors import DispatchError
from postbox.queues.job import Job

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

Waiting = tuple[Job, "asyncio.Future[int]"]
MOST_AT_ONCE = 200
PATIENCE = 0.5  # one stalled connection must not hold up every later request


class Intake:
    """A job goes out at once when nothing is in flight, and otherwise with the next statement. No timer adds delay."""

    def __init__(self, box: Postbox) -> None:
        self._box = box
        self._waiting: list[Waiting] = []
        self._sender: asyncio.Task[None] | None = None
        self._in_flight: set[asyncio.Task[None]] = set()

    async def dispatch(self, job: Job, **options: Any) -> int:
        """Returns once the job is committed."""
        if options or job.unique:  # a unique key can wait on someone's open transaction, and would hold up the rest
            return await self._box.dispatch(job, **options)
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, stored))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return await asyncio.shield(stored)

    async def _send_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            sending = asyncio.create_task(self._send(group))
            self._in_flight.add(sending)
            sending.add_done_callback(self._in_flight.discard)
            await asyncio.wait([sending], timeout=PATIENCE)

    async def _send(self, group: list[Waiting]) -> None:
        try:
            ids = await self._box.dispatch_many(job for job, _ in group)
        except Exception as error:
            if isinstance(error, DispatchError) and len(group) > 1:  # nothing was stored, so find whose fault it is
                await self._send(group[: len(group) // 2])
                await self._send(group[len(group) // 2 :])
            else:
                for _, stored in group:
                    stored.set_exception(error)
        else:
            for (_, stored), job_id in zip(group, ids, strict=True):
                stored.set_result(job_id)
