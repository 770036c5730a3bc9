"""The client for code that is not async: Django, Flask and scripts."""

from __future__ import annotations

import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload
from weakref import WeakSet

from postbox.database.installations import schema_of, with_schema
from postbox.queues.blocking_schedules import BlockingSchedules
from postbox.queues.box import Postbox
from postbox.queues.definition.registry import Registry
from postbox.queues.definition.results import AsyncHandler, BlockingHandler
from postbox.queues.dispatch.dispatcher import holds
from postbox.queues.dispatch.drivers import run_on
from postbox.queues.dispatch.plans import Options, Plan
from postbox.queues.errors import Duration
from postbox.queues.flows import Work
from postbox.queues.job import Job, Middleware
from postbox.queues.options import Limit, QueueDefaults, Schedule
from postbox.queues.runtime.portal import Portal
from postbox.queues.steps.messages import Message, check_sent

Result = TypeVar("Result")
_clients: WeakSet[BlockingPostbox] = WeakSet()
_inherited: list[Portal] = []


class ConnectOptions(TypedDict, total=False):
    """As for `Postbox.connect`."""

    jobs: Iterable[type[Job]] | Registry
    limits: Mapping[str, Limit] | None
    queues: Mapping[str, QueueDefaults] | None
    schedules: Mapping[str, Schedule] | None
    deps: Any
    middleware: Sequence[Middleware]
    sync: bool
    listen_url: str | None
    pool_size: int
    schema: str | None


class BlockingPostbox:
    """A Postbox for blocking code. Make one at import, and share it between threads.

    It connects on first use, and again after a fork.
    """

    _portal: Portal | None = None

    def __init__(self, url: str, **options: Unpack[ConnectOptions]) -> None:
        schema = options.get("schema")
        self.url = url if schema is None else with_schema(url, schema)
        self.schema = schema_of(self.url)
        self._options = options
        self._opening = threading.Lock()
        _clients.add(self)

    def __del__(self) -> None:
        """Close it, so that a client made for each request leaves no thread behind."""
        if self._portal:
            self._portal.begin_closing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def dispatch(self, work: Work, *, connection: Any = None, **options: Unpack[Options]) -> int:
        """Queue a job, chain or batch, and return its id.

        With `connection` it joins that transaction. That may be psycopg's or Django's connection,
        or a SQLAlchemy session or connection.
        """
        return self.dispatch_many([work], connection=connection, **options)[0]

    def dispatch_many(
        self, work: Iterable[Work], *, connection: Any = None, **options: Unpack[Options]
    ) -> list[int]:
        """Queue all of it or none, and return the ids in order."""
        # In this thread, since a generator may read from the thread's own connection.
        items = list(work)
        if not items or self._options.get("sync"):
            return self.call(lambda box: box.dispatch_many(items, **options))
        statement = Plan(**options).statement(items)
        if connection is None:
            return self.call(lambda box: box._store(statement, items, None))
        return list(run_on(connection, statement, self.schema))

    def dispatch_if(
        self, condition: object, work: Work, *, connection: Any = None, **options: Unpack[Options]
    ) -> int | None:
        """`condition` is a value, or a function that is given the job."""
        if not holds(condition, work):
            return None
        return self.dispatch(work, connection=connection, **options)

    def dispatch_unless(
        self, condition: object, work: Work, *, connection: Any = None, **options: Unpack[Options]
    ) -> int | None:
        return self.dispatch_if(not holds(condition, work), work, connection=connection, **options)

    @overload
    def dispatch_sync(self, work: AsyncHandler[Result]) -> Result: ...

    @overload
    def dispatch_sync(self, work: BlockingHandler[Result]) -> Result: ...

    @overload
    def dispatch_sync(self, work: Work) -> Any: ...

    def dispatch_sync(self, work: Any) -> Any:
        """Run a job now, once, and return its result.

        It runs in another thread, outside the caller's transaction.
        """
        return self.call(lambda box: box.dispatch_sync(work))

    def send(self, job_id: int, topic: str, body: object = None, *, connection: Any = None) -> None:
        """Send a message to a job. `connection` is as for `dispatch`."""
        if connection is None:
            self.call(lambda box: box.send(job_id, topic, body))
        else:
            statement = Message.checked(job_id, topic, body).statement()
            check_sent(run_on(connection, statement, self.schema))

    @overload
    def result(
        self, job_id: int, of: type[AsyncHandler[Result]], *, timeout: Duration | None = None
    ) -> Result: ...

    @overload
    def result(
        self, job_id: int, of: type[BlockingHandler[Result]], *, timeout: Duration | None = None
    ) -> Result: ...

    @overload
    def result(self, job_id: int, of: None = None, *, timeout: Duration | None = None) -> Any: ...

    def result(self, job_id: int, of: Any = None, *, timeout: Duration | None = None) -> Any:
        """Wait for a job's return value. Raises JobFailed, TimeoutError or UnknownId.

        It is plain JSON, or with the job's class as `of`, the type that its handler returns.
        """
        return self.call(lambda box: box.result(job_id, of, timeout=timeout))

    @property
    def schedules(self) -> BlockingSchedules:
        return BlockingSchedules(self.call, self.schema)

    def migrate(self) -> list[str]:
        return self.call(Postbox.migrate)

    def call(self, function: Callable[[Postbox], Awaitable[Result]]) -> Result:
        """Anything else that the async client does: `box.call(lambda box: box.jobs.why(7))`."""
        return self._open().call(function)

    def close(self) -> None:
        """Close its connections. Using it again opens new ones."""
        with self._opening:
            portal = self._portal
            self._portal = None
        if portal:
            portal.close()

    def _open(self) -> Portal:
        with self._opening:
            self._portal = self._portal or Portal(Postbox.connect(self.url, **self._options))
            return self._portal


def connected_clients() -> list[BlockingPostbox]:
    """This process's clients that have been used, and not closed since."""
    return [client for client in _clients if client._portal]


def _start_afresh_in_child() -> None:
    for client in _clients:
        if client._portal:
            # Collecting it would hang up the parent's connections.
            _inherited.append(client._portal)
        client._portal = None
        client._opening = threading.Lock()


os.register_at_fork(after_in_child=_start_afresh_in_child)
