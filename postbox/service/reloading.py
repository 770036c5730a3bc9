"""Keeps a command running on the newest code in the working folder."""

import logging
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import anyio
import watchfiles

log = logging.getLogger(__name__)
REST = 1  # seconds before a command that ended by itself starts again


async def rerun_on_change(
    command: Sequence[str], stop: anyio.Event, orderly: Collection[int]
) -> None:
    """A command that exits with an `orderly` status starts again.

    After any other, the next change starts it.
    """
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    sources = watchfiles.PythonFilter(extra_extensions=[".toml"])
    outdated = anyio.Event()

    async def watch() -> None:
        options: dict[str, Any] = {"step": 25, "stop_event": stop, "ignore_permission_denied": True}
        async for changes in watchfiles.awatch(".", watch_filter=sources, **options):
            log.info("Reloading: %s changed", os.path.relpath(min(path for _, path in changes)))
            outdated.set()
        outdated.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        while not stop.is_set():
            outdated = anyio.Event()
            status = await _run_until(command, outdated)
            if status not in orderly and not outdated.is_set():
                log.warning(
                    "The worker exited with status %s. It starts again when a file changes", status
                )
            with anyio.move_on_after(REST if status in orderly else None):
                await outdated.wait()


async def _run_until(command: Sequence[str], outdated: anyio.Event) -> int:
    # Cached bytecode is checked by size and whole seconds, so it could hide a quick edit.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    async with (
        await anyio.open_process(
            command, stdin=None, stdout=None, stderr=None, env=environment
        ) as process,
        anyio.create_task_group() as tasks,
    ):

        async def terminate() -> None:
            await outdated.wait()
            with suppress(ProcessLookupError):
                process.terminate()

        tasks.start_soon(terminate)
        status = await process.wait()
        tasks.cancel_scope.cancel()
    return status
