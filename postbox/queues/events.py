"""Tells a process's listeners what became of the jobs that it ran, once that has committed."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import anyio

from postbox.queues.context import Context
from postbox.queues.definition.checks import unknown
from postbox.queues.errors import DefinitionError
from postbox.queues.job import Job
from postbox.queues.runtime.background import Background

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
    def __init__(self, background: Background) -> None:
        self._background = background
        self._listeners: dict[str, list[Callable[[Event], Any]]] = {
            "succeeded": [],
            "retrying": [],
            "failed": [],
        }
        self._under_way = 0

    def on(self, name: EventName, listener: Callable[[Event], Any]) -> None:
        if name not in self._listeners:
            raise DefinitionError(unknown("event", name, self._listeners))
        self._listeners[name].append(listener)

    def wanted(self, name: str) -> bool:
        return bool(self._listeners[name])

    def emit(self, name: str, ctx: Context, error: str | None) -> None:
        for listener in self._listeners[name]:
            self._under_way += 1
            event = Event(name, ctx.id, ctx.job, ctx.queue, ctx.attempt, error)
            self._background.start_in_context(self._tell, listener, event)

    async def finish(self) -> None:
        while self._under_way:
            await anyio.sleep(0.001)

    async def _tell(self, listener: Callable[[Event], Any], event: Event) -> None:
        try:
            told = listener(event)
            if inspect.isawaitable(told):
                await told
        except Exception:
            log.exception("a listener for %s raised", event.name)
        finally:
            self._under_way -= 1
