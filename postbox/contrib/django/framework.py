"""Wraps every job, so that it finds Django as a request would.

Language and time zone need no care here: they are context variables, of which each job has its own.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import django
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections

from postbox.contrib.django.connections import after_job, before_job, is_outage
from postbox.contrib.django.job_thread import JobThread
from postbox.contrib.django.transactions import dispatch_many
from postbox.queues.dispatch.plans import Options
from postbox.queues.errors import DatabaseAway, Fail
from postbox.queues.flows import Work
from postbox.queues.frameworks import AsyncHandler, BlockingHandler


class Django:
    """The engine's `Framework`."""

    def wrap_blocking(self, handler: BlockingHandler) -> BlockingHandler:
        return _wrapped(handler)

    def wrap_async(self, call: AsyncHandler) -> AsyncHandler:
        return partial(_run_async, call)

    def child_setup(self) -> Callable[[], None]:
        names = {alias: database["NAME"] for alias, database in connections.settings.items()}
        return partial(_set_up_child, names)

    def dispatch_in_transaction(self, work: list[Work], options: Options) -> list[int] | None:
        for connection in connections.all(initialized_only=True):
            if connection.alias == DEFAULT_DB_ALIAS and connection.in_atomic_block:
                return dispatch_many(work, **options)
        return None


@cache  # the engine remembers each function that was brief
def _wrapped(handler: BlockingHandler) -> BlockingHandler:
    return partial(_run_blocking, handler)


def _run_blocking(handler: BlockingHandler, job: Any, ctx: Any) -> Any:
    before_job()
    try:
        result = handler(job, ctx)
    except Exception as error:
        _report_outage(error)
        raise
    finally:
        lost = after_job()
    _refuse_lost_writes(lost)
    if inspect.iscoroutine(result):  # an async handler behind a plain decorator
        return _run_async(lambda *_: result, job, ctx)
    return result


async def _run_async(call: AsyncHandler, job: Any, ctx: Any) -> Any:
    thread = JobThread()
    try:
        result = await call(job, ctx)
    except Exception as error:
        _report_outage(error)
        raise
    finally:
        lost = await thread.end()
    _refuse_lost_writes(lost)
    return result


def _report_outage(error: Exception) -> None:
    """The engine spends no try on an outage."""
    if is_outage(error):
        raise DatabaseAway(f"Django cannot use its database: {error}") from error


def _refuse_lost_writes(aliases: list[str]) -> None:
    if aliases:
        raise Fail(f"it left a transaction open on database {aliases[0]}, which was rolled back")


def _set_up_child(database_names: dict[str, str]) -> None:
    """A child reads the settings afresh, and under tests must still use the test databases."""
    if apps.ready or "DJANGO_SETTINGS_MODULE" not in os.environ:
        return
    for alias, name in database_names.items():
        connections.settings[alias]["NAME"] = name
    django.setup()
