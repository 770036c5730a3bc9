"""A client for tests: it runs jobs on demand, moves time, and checks what was dispatched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, TypedDict, Unpack

from postbox.queues.blocking import BlockingPostbox, ConnectOptions
from postbox.queues.box import Postbox
from postbox.queues.errors import Duration, to_seconds
from postbox.queues.flows import Flow
from postbox.queues.job import Job
from postbox.testing.records import Dispatched, Pattern, Records, describe, matches, read, sql

__tracebackhide__ = True  # pytest then shows the test's own line
MOST_JUMPS = 1_000
SHOWN = 20
DELAY_SLACK = 0.5  # a job's time of creation can lie a little after the start of its dispatch


class Conditions(TypedDict, total=False):
    queue: str
    state: str
    priority: int
    delay: Duration
    tag: str
    error: str  # a part of it
    where: Callable[[Any], object]  # is given the job


class Harness(BlockingPostbox):
    """Reads the database, so it sees dispatches from any client, handler or language."""

    @property
    def deps(self) -> Any:
        """What handlers get as `ctx.deps`."""
        return self._options.get("deps")

    @deps.setter
    def deps(self, deps: Any) -> None:
        self._options["deps"] = deps
        self.close()  # the next call connects with them

    def connect(self, **options: Unpack[ConnectOptions]) -> AbstractAsyncContextManager[Postbox]:
        """An async client with the same database and jobs.

        Its `drain` runs handlers on the caller's loop.
        """
        return Postbox.connect(self.url, **self._options | options)

    def drain(
        self, *queues: str, wait: bool = False, schedules: bool = False, allow_errors: bool = False
    ) -> None:
        """Run jobs, one at a time, until none is due.

        With `wait`, time jumps past delays, backoffs and limits.

        A job that raises, and has not succeeded by the end, fails the test unless `allow_errors` is
        set.
        """
        before = self._in_error()
        self.call(lambda box: _drain(box, queues, wait, schedules))
        failed = [job for key, job in self._in_error().items() if key not in before]
        if failed and not allow_errors:
            attempts = self.call(lambda box: box.jobs.attempts(failed[0].id))
            trace = (attempts and attempts[-1].traceback) or failed[0].error
            raise AssertionError(
                f"{failed[0]} failed. If it should, drain with allow_errors=True.\n\n{trace}"
            )

    def travel(self, duration: Duration) -> None:
        """Move the database's clock forward.

        Python's own clock stays: handlers should ask `ctx.now()`.
        """
        self.call(lambda box: box.travel(duration))

    def dispatched(
        self, job: Job | type[Job] | None = None, **conditions: Unpack[Conditions]
    ) -> list[Dispatched]:
        """The jobs that match, oldest first, whether or not they have run.

        Members of flows are among them.
        """
        if unknown := conditions.keys() - Conditions.__annotations__.keys():
            raise TypeError(
                f"Unknown condition {min(unknown)}. To check arguments, give a job or use where=."
            )
        if job is None and "where" in conditions:
            raise TypeError("where= needs a job class")
        jobs, _ = self._read()
        return [
            each
            for each in jobs
            if (job is None or matches(job, each)) and _meets(each, job, conditions)
        ]

    def assert_dispatched(
        self, pattern: Pattern, *, times: int | None = None, **conditions: Unpack[Conditions]
    ) -> None:
        """At least once, or exactly `times` times.

        In a chain or batch, a class may stand for any of its jobs.
        """
        if not isinstance(pattern, Flow):
            count = len(self.dispatched(pattern, **conditions))
        elif conditions:
            raise TypeError("Conditions apply to jobs, not to a chain or batch")
        else:
            count = sum(matches(pattern, flow) for flow in self._read()[1])
        is_met = count > 0 if times is None else count == times
        if not is_met:
            asked = "".join(f", {name}={value!r}" for name, value in conditions.items())
            wanted = "at least 1" if times is None else times
            raise AssertionError(
                f"Expected {wanted} of {describe(pattern)}{asked}, "
                f"but found {count}.{self._listing()}"
            )

    def assert_not_dispatched(self, pattern: Pattern, **conditions: Unpack[Conditions]) -> None:
        self.assert_dispatched(pattern, times=0, **conditions)

    def assert_nothing_dispatched(self) -> None:
        if listing := self._listing():
            raise AssertionError(f"Expected no jobs.{listing}")

    def _read(self) -> Records:
        return self.call(read)

    def _in_error(self) -> dict[tuple[int, int], Dispatched]:
        return {
            (job.id, job.attempts): job
            for job in self.dispatched()
            if job.error and job.state != "cancelled"
        }

    def _listing(self) -> str:
        jobs, flows = self._read()
        lines = [f"{flow!s:.300}" for flow in flows if not flow.parent]
        lines += [_line(job) for job in jobs]
        more = [f"and {len(lines) - SHOWN} more"] if len(lines) > SHOWN else []
        return "\n  ".join([" Dispatched so far:", *lines[:SHOWN], *more]) if lines else ""


async def _drain(box: Postbox, queues: Sequence[str], wait: bool, schedules: bool) -> None:
    for _ in range(MOST_JUMPS):
        await box.drain(queues, 1, schedules=schedules)
        ready = await box.db.fetch(sql.ready, queues or None)
        if strangers := sorted({name for (name,) in ready} - box.registry.by_any_name.keys()):
            raise AssertionError(
                f"Cannot run {', '.join(strangers)}: "
                "list it under jobs in config.toml or postbox_options."
            )
        seconds = await box.db.fetchval(sql.until_next, queues or None) if wait else None
        if seconds is None:
            return
        await box.travel(max(seconds, 0) + 0.001)
    raise AssertionError(f"Jobs are still waiting after time has jumped {MOST_JUMPS} times.")


def _meets(found: Dispatched, job: Job | type[Job] | None, conditions: Conditions) -> bool:
    checks: dict[str, Callable[[Any], object]] = {
        "queue": lambda queue: queue == found.queue,
        "state": lambda state: state == found.state,
        "priority": lambda priority: priority == found.priority,
        "delay": lambda delay: (
            found.delay is not None and abs(to_seconds(delay, "delay") - found.delay) < DELAY_SLACK
        ),
        "tag": lambda tag: tag in found.tags,
        "error": lambda part: part in (found.error or ""),
        "where": lambda where: (
            job is not None and where(job.__jobspec__.decoder.decode(found.args_text))
        ),
    }
    return all(checks[name](value) for name, value in conditions.items())


def _line(found: Dispatched) -> str:
    details = [
        f"queue={found.queue}",
        found.state,
        found.delay and f"delay={found.delay:g}",
        found.error,
    ]
    return f"{found!s:.200}: {', '.join(str(detail) for detail in details if detail)}"
