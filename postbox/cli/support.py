"""What commands share, an app's too."""

import asyncio
import functools
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import anyio
import click
import uvloop

from postbox.access.audit import record_command
from postbox.cli.settings import load_settings
from postbox.queues.job import Job
from postbox.service.running import Service, open_service

T = TypeVar("T")
ID = click.IntRange(1, 2**63 - 1)


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        return uvloop.run(coroutine)
    except asyncio.CancelledError:
        raise click.Abort from None


def stop_on_signals() -> anyio.Event:
    """An event that SIGTERM or Ctrl-C sets. A second Ctrl-C does not wait for running jobs."""
    stop = anyio.Event()
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task

    def on_signal() -> None:
        if not stop.is_set():
            logging.getLogger("postbox").info("Stopping, once the running jobs have finished")
            stop.set()
            # Ctrl-C may come twice at once: from the terminal, and from a parent process.
            loop.call_later(0.5, lambda: loop.add_signal_handler(signal.SIGINT, task.cancel))

    loop.add_signal_handler(signal.SIGTERM, on_signal)
    loop.add_signal_handler(signal.SIGINT, on_signal)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup stays in force
        loop.add_signal_handler(signal.SIGHUP, on_signal)
    return stop


def with_service(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Makes `async def command(service, **options)` a click callback. Put it innermost."""

    @functools.wraps(command)
    def callback(**options: Any) -> None:
        async def call() -> None:
            async with open_service(load_settings()) as service:
                await command(service, **options)

        run(call())

    return callback


async def queue_jobs(service: Service, *jobs: Job) -> None:
    for job_id in await service.box.dispatch_many(jobs):
        click.echo(f"Queued job {job_id}.")


async def audit(service: Service, **detail: Any) -> None:
    """Enters the running command in the audit trail."""
    await record_command(service.db, click.get_current_context().info_name or "", **detail)
