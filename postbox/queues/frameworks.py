"""Lets a web framework, such as Django, take part in every job of its process."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from postbox.queues.dispatch.plans import Options
from postbox.queues.flows import Work

BlockingHandler = Callable[[Any, Any], Any]
AsyncHandler = Callable[[Any, Any], Awaitable[Any]]


class Framework(Protocol):
    def wrap_blocking(self, handler: BlockingHandler) -> BlockingHandler:
        """What to call in the handler's thread or child process. It must be picklable."""

    def wrap_async(self, call: AsyncHandler) -> AsyncHandler:
        """What to await in place of an async handler, or of any handler with middleware."""

    def child_setup(self) -> Callable[[], None]:
        """What a child process calls before it imports a job's module. It must be picklable."""

    def dispatch_in_transaction(self, work: list[Work], options: Options) -> list[int] | None:
        """Queue the work in the calling thread's transaction. Returns None if none is open."""


installed: list[Framework] = []
