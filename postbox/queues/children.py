"""Runs a function in a child process that only its worker stops."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import anyio

T = TypeVar("T")


async def in_child(function: Callable[..., T], *arguments: Any) -> T:
    """Cancelling this kills the child."""
    from anyio import to_process

    unbounded = anyio.CapacityLimiter(math.inf)
    return await to_process.run_sync(
        _call, os.getpid(), function, arguments, cancellable=True, limiter=unbounded
    )


def _call(parent: int, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    _tie_to(parent)
    return function(*arguments)


@cache
def _tie_to(parent: int) -> None:
    # A terminal sends Ctrl-C to the whole process group, but running jobs get their grace.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        """A killed worker's jobs run again elsewhere, so its children must not go on."""
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
