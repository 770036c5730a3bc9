"""Dispatches, and a job's success, on Django's connection and so in its transactions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Unpack

from asgiref.sync import sync_to_async
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, transaction

from postbox.contrib.django.database import fetch, project_schema, sqlstate_of
from postbox.queues.blocking_context import BlockingContext
from postbox.queues.context import CLAIM_IS_GONE, Context
from postbox.queues.dispatch.drivers import run_on
from postbox.queues.dispatch.plans import Options, Plan
from postbox.queues.errors import LeaseLost
from postbox.queues.flows import Work


def dispatch(work: Work, **options: Unpack[Options]) -> int:
    """Queue a job, chain or batch, and return its id. It commits or rolls back with `atomic()`."""
    return dispatch_many([work], **options)[0]


def dispatch_many(work: Iterable[Work], **options: Unpack[Options]) -> list[int]:
    """Queue all of it or none, and return the ids in order."""
    items = list(work)
    if not items:
        return []
    statement = Plan(**options).statement(items)
    return list(run_on(connections[DEFAULT_DB_ALIAS], statement, project_schema()))


async def adispatch(work: Work, **options: Unpack[Options]) -> int:
    """`dispatch`, for an async view."""
    return await sync_to_async(dispatch)(work, **options)


async def adispatch_many(work: Iterable[Work], **options: Unpack[Options]) -> list[int]:
    """`dispatch_many`, for an async view."""
    return await sync_to_async(dispatch_many)(work, **options)


@contextmanager
def completing(ctx: BlockingContext | Context) -> Iterator[None]:
    """An outermost `atomic()` that also commits the job's success, and so happens exactly once."""
    with transaction.atomic(durable=True):
        # First, since a callback that raises keeps later ones from running.
        transaction.on_commit(partial(_call, ctx, "_note_completed"))
        yield
        if ctx.interrupted:
            raise InterruptedError(f"job {ctx.id} has stopped: {ctx.interrupted}")
        if transaction.get_rollback():
            raise transaction.TransactionManagementError(
                "The job cannot complete, since its transaction is marked for rollback."
            )
        if statement := _call(ctx, "_completing_statement"):
            _run_fence(statement)


def _run_fence(statement: str) -> None:
    try:
        fetch(statement)
    except DatabaseError as error:
        if sqlstate_of(error) == CLAIM_IS_GONE:
            raise LeaseLost(str(error).splitlines()[0]) from None
        raise


def _call(ctx: BlockingContext | Context, method: str) -> Any:
    return ctx._call(method) if isinstance(ctx, BlockingContext) else getattr(ctx, method)()
