"""Finding jobs, and acting on one or on all that match."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple, get_args

import anyio
import msgspec

from postbox.database import Database, Pool, Queries
from postbox.masking import Masker
from postbox.queues.admin import search as searching
from postbox.queues.admin.editing import edit_queued, retry_edited
from postbox.queues.admin.filters import LIVE, JobFilter, Selection, State, as_filter, statement
from postbox.queues.admin.rows import records
from postbox.queues.admin.steps import StepInfo, count_unread, read_steps, retry_from
from postbox.queues.definition.registry import Registry
from postbox.queues.dispatch.arguments import encode_lines
from postbox.queues.dispatch.plans import Plan
from postbox.queues.errors import DefinitionError, Duration, JobFailed, UnknownId, to_seconds
from postbox.queues.job import Job
from postbox.queues.runtime.connections import EngineDatabase

__all__ = ["LIVE", "FailedAttempt", "Failures", "JobFilter", "JobInfo", "Jobs", "Retried", "State"]

sql = Queries(__file__)
NOT_RUNNING = [state for state in get_args(State) if state != "running"]
MOST_COUNTED_AHEAD = 10_000
SLICE = 1_000  # jobs that one statement of a bulk action touches, so that workers are not stalled
DoneAndTotal = Annotated[tuple[int, ...], msgspec.Meta(min_length=2, max_length=2)]


class JobInfo(msgspec.Struct):
    id: int
    name: str
    queue: str
    args: dict[str, Any]
    state: State
    wait_reason: str | None
    attempts: int
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    priority: int
    ready_at: datetime | None
    tags: list[str] | None
    flow: int | None
    progress: DoneAndTotal | None
    result: Any


class Found(NamedTuple):
    jobs: list[JobInfo]
    before: int | None  # where to go on; None at the end
    searched_to: searching.Reach | None  # only if time ran out before the page was full


class FailedAttempt(msgspec.Struct):
    attempt: int
    started_at: datetime | None
    failed_at: datetime
    error: str
    traceback: str | None


class FailureGroup(msgspec.Struct):
    name: str
    cause: str
    jobs: int
    first_at: datetime
    last_at: datetime
    last_id: int


class Failures(msgspec.Struct):
    total: int
    grouped: int  # how many of them the groups hold
    groups: list[FailureGroup]


class Retried(msgspec.Struct):
    ids: list[int] = []
    # Jobs left as they were, each with the job that now holds its unique key.
    conflicts: dict[int, int] = {}

    def add(self, rows: Sequence[Any]) -> None:
        for job, holder in rows:
            if holder:
                self.conflicts[job] = holder
            else:
                self.ids.append(job)


class Jobs:
    def __init__(self, db: EngineDatabase, pool: Pool, registry: Registry) -> None:
        self._db = db
        self._pool = pool
        self._registry = registry

    async def get(self, job_id: int) -> JobInfo:
        found = await self.find(JobFilter(ids=[job_id]), limit=1) if 0 < job_id < 2**63 else None
        if not found:
            raise UnknownId(f"There is no job {job_id}.")
        return found[0]

    async def find(
        self, matching: JobFilter, *, limit: int = 100, before: int | None = None
    ) -> list[JobInfo]:
        """Newest first. `before` is the last id of the page above."""
        rows = await self._pool.fetch(*statement(sql.select, matching, limit, before))
        jobs = records(rows, JobInfo, "args", "result")
        for job, row in zip(jobs, rows, strict=True):
            if row["secrets"]:
                mask = Masker().including(msgspec.json.decode(row["secrets"]))
                job.result = mask.within(job.result)
        return jobs

    async def holder(self, job: Job, *, connection: Database | None = None) -> int | None:
        """The id of the job that holds this unique job's key, if any does."""
        spec = job.__jobspec__
        if "unique_ignores" not in spec.keys:
            raise DefinitionError(f"{spec.name} is not unique, so it has no key")
        key = (spec.name, encode_lines(spec, [job]), spec.keys["unique_ignores"])
        db = self._db.borrow(connection) if connection else self._pool
        holder: int | None = await db.fetchval(sql.holder, *key)
        return holder

    async def search(
        self, matching: JobFilter, *, limit: int = 100, before: int | None = None
    ) -> Found:
        """`find`, but among millions of jobs it stops early and says how far it got."""
        ids, before, searched_to = await searching.search(self._pool, matching, limit, before)
        jobs = []
        if ids:
            jobs = await self.find(JobFilter(ids=ids, states=matching.states), limit=limit)
        return Found(jobs, before, searched_to)

    async def failures(self, *, limit: int = 100) -> Failures:
        """Failed jobs by name and cause: the `limit` largest groups."""
        rows = await self._pool.fetch(sql.failures, limit)
        groups = records(rows, FailureGroup)
        total = rows[0]["total"] if rows else 0
        return Failures(total, sum(group.jobs for group in groups), groups)

    async def count_failed(self) -> int:
        return int(await self._pool.fetchval(sql.count_failed))

    async def count(self, matching: JobFilter, *, up_to: int = 2**62) -> int:
        return int(await self._pool.fetchval(*statement(sql.count, matching, up_to)))

    async def attempts(self, job_id: int) -> list[FailedAttempt]:
        return records(await self._pool.fetch(sql.attempts, job_id), FailedAttempt)

    async def steps(self, job_id: int, *, after: int = 0, limit: int = 1000) -> list[StepInfo]:
        """In the order in which they began. `after` is the last ordinal of the page above."""
        return await read_steps(self._pool, job_id, after, limit)

    async def unread(self, job_id: int) -> dict[str, int]:
        """How many messages of each topic the job has yet to receive."""
        return await count_unread(self._pool, job_id)

    async def why(self, job_id: int) -> str:
        """Why the job is not running."""
        job = await self.get(job_id)
        if job.wait_reason:
            return job.wait_reason
        if job.state != "ready":
            return f"it is not waiting: its state is {job.state}"
        ahead = await self._pool.fetchval(sql.ahead, job_id, MOST_COUNTED_AHEAD)
        spec = self._registry.by_any_name.get(job.name)
        if spec and spec.chunk_wait and ahead < spec.chunk - 1:
            wait = f"{spec.chunk_wait:g} s"
            return f"it runs in a chunk of {spec.chunk}, which waits up to {wait} to fill"
        if not ahead:
            taker = "collector that asks" if spec and spec.cls.remote else "free slot"
            return f"it is next in line in queue {job.queue}, for the first {taker}"
        jobs = "1 job is" if ahead == 1 else f"{ahead:,} jobs are"
        if ahead == MOST_COUNTED_AHEAD:
            jobs = f"{ahead:,} or more jobs are"
        return f"{jobs} ahead of it in queue {job.queue}"

    async def result(self, job_id: int, *, timeout: Duration | None = None) -> Any:
        pause = 0.002
        with anyio.move_on_after(None if timeout is None else to_seconds(timeout, "timeout")):
            while row := await self._pool.fetchrow(sql.outcome, job_id):
                if row["state"] == "succeeded":
                    return row["result"] and msgspec.json.decode(row["result"])
                if row["state"] in ("failed", "cancelled"):
                    raise JobFailed(row["error"] or row["state"])
                pause = min(pause * 1.3, 0.25)
                await anyio.sleep(pause)
            raise UnknownId(f"There is no job {job_id}.")
        raise TimeoutError(f"Job {job_id} did not end in time.")

    async def retry(self, matching: Selection) -> Retried:
        """Queue failed or cancelled jobs afresh, under their ids."""
        retried = Retried()
        async for ids in self._slices(matching, ("failed", "cancelled")):
            retried.add(await self._db.fetch(sql.retry, ids))
        return retried

    async def retry_with(self, job_id: int, args: Mapping[str, Any]) -> Retried:
        """Retry with other arguments. One that still shows the mask keeps its stored value."""
        retried = Retried()
        retried.add(await retry_edited(self._db, self._registry, job_id, args))
        return retried

    async def retry_from(self, job_id: int, ordinal: int) -> Retried:
        """Retry a failed or cancelled job, and have it call this step and all later ones again."""
        retried = Retried()
        retried.add(await retry_from(self._db, job_id, ordinal))
        return retried

    async def edit(
        self,
        job_id: int,
        *,
        args: Mapping[str, Any] | None = None,
        queue: str | None = None,
        priority: int | None = None,
        at: datetime | None = None,
    ) -> None:
        """Change what is given of a job that waits to run. A masked argument keeps its value."""
        changes = Plan(at=at, queue=queue, priority=priority)
        await edit_queued(self._db, self._registry, job_id, args, changes)

    async def cancel(self, matching: Selection) -> list[int]:
        """Cancel jobs. A running one is interrupted, and is cancelled once it has stopped.

        A failed job is cancelled only if it holds a sequence.
        """
        return await self._act_on_all(sql.cancel, matching, (*LIVE, "failed"))

    async def run_now(self, matching: Selection) -> list[int]:
        """Make jobs due. For a running one, that ends the release or backoff after this run."""
        return await self._act_on_all(sql.run_now, matching, LIVE)

    async def delete(self, matching: Selection) -> list[int]:
        """Delete jobs, but not running ones.

        Those that have not started are cancelled first, so that their flows settle.
        """
        deleted: list[int] = []
        async for ids in self._slices(matching, NOT_RUNNING):
            await self._db.execute(sql.cancel_unstarted, ids)
            deleted += await self._db.fetchval(sql.delete, ids)
        return deleted

    async def _act_on_all(
        self, query: str, matching: Selection, states: Sequence[State]
    ) -> list[int]:
        changed: list[int] = []
        async for ids in self._slices(matching, states):
            changed += await self._db.fetchval(query, ids)
        return changed

    async def _slices(
        self, selection: Selection, states: Sequence[State]
    ) -> AsyncIterator[list[int]]:
        matching = as_filter(selection)
        wanted = [state for state in states if matching.states is None or state in matching.states]
        matching = msgspec.structs.replace(matching, states=wanted)
        before = None
        while ids := await self._db.fetchval(
            *statement(searching.sql.ids, matching, SLICE, before)
        ):
            yield ids
            before = ids[-1]
            await self._db.execute(sql.give_turns)  # sooner than a worker's survey would
