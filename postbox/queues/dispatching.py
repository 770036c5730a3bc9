"""The ways to queue work, which a Postbox and a handler's context share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from postbox.database import Database
from postbox.queues.flows import Work
from postbox.queues.plans import Options, Plan, Statement

if TYPE_CHECKING:
    from postbox.queues.box import Postbox


class Dispatcher:
    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def box(self) -> Postbox: ...

        @property
        def db(self) -> Database: ...

    async def dispatch(
        self, work: Work, *, connection: Database | None = None, **options: Unpack[Options]
    ) -> int:
        """Queue a job, chain or batch, and return its id. On `connection`, it joins that transaction."""
        return (await self.dispatch_many([work], connection=connection, **options))[0]

    async def dispatch_many(
        self,
        work: Iterable[Work],
        *,
        connection: Database | None = None,
        **options: Unpack[Options],
    ) -> list[int]:
        """Queue all of it or none, and return the ids in order."""
        plan, items = Plan(**options), list(work)
        if not items:
            return []
        statement = plan.statement(items)
        if self.box.sync:
            from postbox.queues.inline import run_all_inline

            return await run_all_inline(self.box, items)
        stored = self._store(statement) if connection is None else statement.run_on(connection)
        return statement.in_order(await stored)

    async def dispatch_if(
        self,
        condition: object,
        work: Work,
        *,
        connection: Database | None = None,
        **options: Unpack[Options],
    ) -> int | None:
        """`condition` is a value, or a function that is given the job."""
        return (
            await self.dispatch(work, connection=connection, **options)
            if holds(condition, work)
            else None
        )

    async def dispatch_unless(
        self,
        condition: object,
        work: Work,
        *,
        connection: Database | None = None,
        **options: Unpack[Options],
    ) -> int | None:
        return await self.dispatch_if(
            not holds(condition, work), work, connection=connection, **options
        )

    async def _store(self, statement: Statement) -> list[int]:
        return await statement.run_on(self.db)


def holds(condition: object, work: Work) -> bool:
    return bool(condition(work) if callable(condition) else condition)
