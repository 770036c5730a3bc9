"""What commands share. Anything slow to import is imported when a command runs, to keep `--help` quick."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    import anyio

    from postbox.config import Settings
    from postbox.queues.job import Job
    from postbox.service.running import Service

T = TypeVar("T")
CONFIG_FILE, DEBUG, SETTINGS = (
    "postbox.config",
    "postbox.debug",
    "postbox.settings",
)  # keys of click's `meta`
ID = click.IntRange(1, 2**63 - 1)


def load_settings() -> Settings:
    """The settings of this run, which also set up the log."""
    from pathlib import Path

    from postbox import config
    from postbox.logs import configure_logging

    meta = click.get_current_context().meta
    if SETTINGS not in meta:
        meta[SETTINGS] = config.load_settings(
            Path(meta[CONFIG_FILE]) if CONFIG_FILE in meta else None
        )
        configure_logging(meta[SETTINGS])
    settings: Settings = meta[SETTINGS]
    return settings


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    import asyncio

    import uvloop

    try:
        return uvloop.run(coroutine)
    except asyncio.CancelledError:
        raise click.Abort from None


def stop_on_signals() -> anyio.Event:
    """An event that SIGTERM or Ctrl-C sets. A second Ctrl-C does not wait for running jobs."""
    import asyncio
    import logging
    import signal

    import anyio

    stop, loop, task = anyio.Event(), asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def on_signal() -> None:
        if not stop.is_set():
            logging.getLogger("postbox").info("Stopping, once the running jobs have finished")
            stop.set()
            # A terminal's Ctrl-C may come twice at once: directly, and passed on by a parent process.
            loop.call_later(0.5, lambda: loop.add_signal_handler(signal.SIGINT, task.cancel))

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if (
            signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP
        ):  # nohup stays in force
            loop.add_signal_handler(number, on_signal)
    return stop


def with_service(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Makes `async def command(service, **options)` a click callback. Put it innermost."""

    @functools.wraps(command)
    def callback(**options: Any) -> None:
        from postbox.service.running import open_service

        async def call() -> None:
            async with open_service(load_settings()) as service:
                await command(service, **options)

        run(call())

    return callback


def with_creators(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """`with_service`, for a command that needs the creators' tables and jobs."""

    @functools.wraps(command)
    def callback(**options: Any) -> None:
        if not load_settings().creators.enabled:
            raise click.ClickException(
                "This command is for creators, and creators.enabled is false."
            )
        with_service(command)(**options)

    return callback


async def queue_jobs(service: Service, *jobs: Job) -> None:
    for job_id in await service.box.dispatch_many(jobs):
        click.echo(f"Queued job {job_id}.")


async def audit(service: Service, **detail: Any) -> None:
    """Enters the running command in the audit trail."""
    from postbox.access.audit import record_command

    await record_command(service.db, click.get_current_context().info_name or "", **detail)
