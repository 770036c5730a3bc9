"""The ways to queue work, which a client and a handler's context share."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable
from typing import Any, Unpack

from postbox.queues.dispatch.plans import Options, Plan
from postbox.queues.dispatch.statements import Statement
from postbox.queues.flows import Work


class Dispatcher:
    __slots__ = ()

    async def dispatch(
        self, work: Work, *, connection: Any = None, **options: Unpack[Options]
    ) -> int:
        """Queue a job, chain or batch, and return its id.

        On `connection`, it joins that transaction. That may be asyncpg's connection, psycopg's
        async one, or SQLAlchemy's async session or connection.
        """
        items = [work]
        return (await self._store(Plan(**options).statement(items), items, connection))[0]

    async def dispatch_many(
        self,
        work: Iterable[Work],
        *,
        connection: Any = None,
        **options: Unpack[Options],
    ) -> list[int]:
        """Queue all of it or none, and return the ids in order."""
        plan = Plan(**options)
        items = list(work)
        if not items:
            return []
        return await self._store(plan.statement(items), items, connection)

    async def dispatch_if(
        self,
        condition: object,
        work: Work,
        *,
        connection: Any = None,
        **options: Unpack[Options],
    ) -> int | None:
        """`condition` is a value, or a function that is given the job."""
        if not holds(condition, work):
            return None
        return await self.dispatch(work, connection=connection, **options)

    async def dispatch_unless(
        self,
        condition: object,
        work: Work,
        *,
        connection: Any = None,
        **options: Unpack[Options],
    ) -> int | None:
        wanted = not holds(condition, work)
        return await self.dispatch_if(wanted, work, connection=connection, **options)

    def _store(
        self, statement: Statement, work: list[Work], connection: Any
    ) -> Awaitable[list[int]]:
        raise NotImplementedError


def holds(condition: object, work: Work) -> bool:
    return bool(condition(work) if callable(condition) else condition)
