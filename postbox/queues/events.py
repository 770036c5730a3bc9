"""Tells a process's own listeners what became of the jobs that it ran, after the outcome has committed."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from postbox.queues.checks import unknown
from postbox.queues.errors import DefinitionError

if TYPE_CHECKING:
    from postbox.queues.context import Context
    from postbox.queues.job import Job

EventName = Literal["succeeded", "retrying", "failed"]
log = logging.getLogger("postbox.events")


@dataclass(frozen=True)
class Event:
    name: str
    id: int
    job: Job
    queue: str
    attempt: int
    error: str | None


class Events:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Callable[[Event], Any]]] = {
            "succeeded": [],
            "retrying": [],
            "failed": [],
        }
        self._running: set[asyncio.Future[Any]] = set()

    def on(self, name: EventName, listener: Callable[[Event], Any]) -> None:
        if name not in self._listeners:
            raise DefinitionError(unknown("event", name, self._listeners))
        self._listeners[name].append(listener)

    def wanted(self, name: str) -> bool:
        return bool(self._listeners[name])

    def emit(self, name: str, ctx: Context, error: str | None) -> None:
        for listener in self._listeners[name]:
            task = asyncio.create_task(
                _tell(listener, Event(name, ctx.id, ctx.job, ctx.queue, ctx.attempt, error))
            )
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def finish(self) -> None:
        if self._running:
            await asyncio.wait(self._running)


async def _tell(listener: Callable[[Event], Any], event: Event) -> None:
    try:
        if inspect.isawaitable(told := listener(event)):
            await told
    except Exception:
        log.exception("a listener for %s raised", event.name)
