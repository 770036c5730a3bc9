"""What a plain `def` handler is given, in a thread or in a child process."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, ParamSpec, TypeVar, Unpack, cast, overload

import asyncpg

from postbox.queues import frameworks
from postbox.queues.dispatch.dispatcher import holds
from postbox.queues.dispatch.plans import Options
from postbox.queues.errors import Duration
from postbox.queues.flows import MemberOutcome, Work
from postbox.queues.steps.blocking import BlockingSteps

Params = ParamSpec("Params")
Result = TypeVar("Result")


class BlockingDatabase:
    """asyncpg's query methods, which block. `raw` has the others, for `ctx.wait`."""

    def __init__(self, raw: Any, run: Callable[..., Any]) -> None:
        self.raw = raw
        self._run = run

    def execute(self, query: str, /, *args: Any, **options: Any) -> str:
        return cast(str, self._run(self.raw.execute, query, *args, **options))

    def executemany(self, query: str, args: Iterable[Any], /, **options: Any) -> None:
        return cast(None, self._run(self.raw.executemany, query, list(args), **options))

    def fetch(self, query: str, /, *args: Any, **options: Any) -> list[asyncpg.Record]:
        return cast("list[asyncpg.Record]", self._run(self.raw.fetch, query, *args, **options))

    def fetchrow(self, query: str, /, *args: Any, **options: Any) -> asyncpg.Record | None:
        return cast("asyncpg.Record | None", self._run(self.raw.fetchrow, query, *args, **options))

    def fetchval(self, query: str, /, *args: Any, **options: Any) -> Any:
        return self._run(self.raw.fetchval, query, *args, **options)


class BlockingContext(BlockingSteps):
    """`Context`, with methods that block and need no `await`.

    A child process has no `db`, `transaction()`, `deps` or `box`.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def queue(self) -> str: ...

    @property
    @abstractmethod
    def attempt(self) -> int:
        """1 plus its failures so far."""

    @property
    @abstractmethod
    def is_last_try(self) -> bool:
        """Whether a failure now would use up its tries, or those of any job in its chunk."""

    @property
    @abstractmethod
    def interrupted(self) -> str | None:
        """Why the job should stop: timeout, cancel or put_back."""

    @property
    @abstractmethod
    def log(self) -> logging.LoggerAdapter[logging.Logger]: ...

    @property
    @abstractmethod
    def deps(self) -> Any: ...

    @property
    @abstractmethod
    def box(self) -> Any:
        """The async `Postbox`. Call it through `wait`."""

    @property
    @abstractmethod
    def db(self) -> BlockingDatabase:
        """The pool, or the open `transaction()`."""

    @abstractmethod
    def transaction(self, **options: Any) -> AbstractContextManager[BlockingDatabase]:
        """As `Context.transaction`, in a plain `with`."""

    @overload
    def wait(
        self,
        call: Callable[Params, Awaitable[Result]],
        /,
        *args: Params.args,
        **kwargs: Params.kwargs,
    ) -> Result: ...

    @overload
    def wait(
        self, call: Callable[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result: ...

    def wait(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call anything async, and return its result: `ctx.wait(ctx.deps.fetch, url)`."""
        return self._wait(call, *args, **kwargs)

    def dispatch(
        self, work: Work, *, connection: BlockingDatabase | None = None, **options: Unpack[Options]
    ) -> int:
        """Queue a job, chain or batch, and return its id. It joins an open `transaction()`."""
        if connection is None and (ids := _join_framework([work], options)):
            return ids[0]
        return cast(int, self._call("dispatch", work, connection=connection, **options))

    def dispatch_many(
        self,
        work: Iterable[Work],
        *,
        connection: BlockingDatabase | None = None,
        **options: Unpack[Options],
    ) -> list[int]:
        """Queue all of it or none, and return the ids in order."""
        items = list(work)
        if connection is None and (ids := _join_framework(items, options)):
            return ids
        ids = self._call("dispatch_many", items, connection=connection, **options)
        return cast("list[int]", ids)

    def dispatch_if(
        self,
        condition: object,
        work: Work,
        *,
        connection: BlockingDatabase | None = None,
        **options: Unpack[Options],
    ) -> int | None:
        """`condition` is a value, or a function that is given the job."""
        wanted = holds(condition, work)
        if wanted:
            return self.dispatch(work, connection=connection, **options)
        job_id = self._call("dispatch_if", wanted, work, connection=connection, **options)
        return cast("int | None", job_id)

    def dispatch_unless(
        self,
        condition: object,
        work: Work,
        *,
        connection: BlockingDatabase | None = None,
        **options: Unpack[Options],
    ) -> int | None:
        return self.dispatch_if(not holds(condition, work), work, connection=connection, **options)

    def on_success(self, effect: str | Work, /, *params: Any, **options: Unpack[Options]) -> None:
        """Collect a statement, job or flow that commits with the job's success."""
        self._call_outside_step("on_success", effect, *params, **options)

    def set_result(self, result: object) -> None:
        """Give the job's result ahead of returning, so that `complete=True` commits it too."""
        self._call_outside_step("set_result", result)

    def progress(self, done: int, total: int) -> None:
        return cast(None, self._call("progress", done, total))

    def restart_timeout(self) -> None:
        """Give the job its whole timeout again."""
        self._call("restart_timeout")

    def now(self) -> datetime:
        """The database's time, which tests can move."""
        return cast(datetime, self._call("now"))

    def spend(self, limit: str, units: int = 1, *, share: str | None = None) -> None:
        """Wait for the limit's rate, and charge it. Raises Held if it is spent or held."""
        return cast(None, self._call("spend", limit, units, share=share))

    def available(self, limit: str, *, share: str | None = None, within: Duration = 0) -> int:
        return cast(int, self._call("available", limit, share=share, within=within))

    def flow_id(self) -> int | None:
        """The chain or batch of which this job is a member or a callback."""
        return cast("int | None", self._call("flow_id"))

    def results(self) -> list[Any]:
        """What the earlier steps of its chain returned, or the members of a callback's flow."""
        return cast("list[Any]", self._call("results"))

    def outcomes(self) -> list[MemberOutcome]:
        """As `results`, with an entry for every job, also those that did not succeed."""
        return cast("list[MemberOutcome]", self._call("outcomes"))

    def add(self, *work: Work) -> list[int]:
        """Add members to the nearest batch around this job, or else to the end of its chain."""
        return cast("list[int]", self._call("add", *work))


def _join_framework(work: list[Work], options: Options) -> list[int] | None:
    """Queue the work in a transaction of this thread's, such as Django's atomic(), if any."""
    for framework in frameworks.installed:
        if ids := framework.dispatch_in_transaction(work, options):
            return ids
    return None
