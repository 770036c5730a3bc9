"""Schedules made at run time, from code that is not async."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from postbox.queues.admin.schedules import check_put, deleting, putting, was_deleted
from postbox.queues.box import Postbox
from postbox.queues.dispatch.drivers import run_on
from postbox.queues.dispatch.statements import Statement
from postbox.queues.job import Job
from postbox.queues.options import Schedule


class BlockingSchedules:
    """As `Postbox.schedules`. `connection` is what `BlockingPostbox.dispatch` takes."""

    def __init__(
        self, call: Callable[[Callable[[Postbox], Awaitable[Any]]], Any], schema: str
    ) -> None:
        self._call = call
        self._schema = schema

    def put(
        self,
        name: str,
        job: Job,
        *,
        cron: str,
        timezone: str = "UTC",
        queue: str | None = None,
        connection: Any = None,
    ) -> None:
        """Make a schedule, or replace the one of this name. It stays until it is deleted."""
        if connection is None:
            self._call(
                lambda box: box.schedules.put(name, job, cron=cron, timezone=timezone, queue=queue)
            )
            return

        async def prepare(box: Postbox) -> Statement:
            when = Schedule(cron, timezone, queue=queue)
            return putting(name, job, when, await box.schedules.now(), box.registry)

        check_put(name, run_on(connection, self._call(prepare), self._schema))

    def delete(self, name: str, *, connection: Any = None) -> bool:
        """Delete a schedule that `put` made. Returns whether there was one."""
        if connection is None:
            return bool(self._call(lambda box: box.schedules.delete(name)))
        return was_deleted(name, run_on(connection, deleting(name), self._schema))
