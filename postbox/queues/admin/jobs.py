"""Finding jobs, and acting on one or on all that match."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import anyio
import msgspec

from postbox.database import Queries
from postbox.queues.admin import search as searching
from postbox.queues.admin.filters import LIVE, JobFilter, State, statement
from postbox.queues.admin.rows import records
from postbox.queues.arguments import MASK, encode_lines
from postbox.queues.errors import Duration, JobFailed, UnknownId, to_seconds
from postbox.queues.link import CONTENDED

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

__all__ = ["LIVE", "FailedAttempt", "Failures", "JobFilter", "JobInfo", "Jobs", "Retried", "State"]

sql = Queries(__file__)
GROUPED = 10_000  # the newest failures, which are all that `failures` reads
SLICE = 1_000  # jobs that one statement of a bulk action touches, so that workers are not stalled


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
    progress: Annotated[tuple[int, ...], msgspec.Meta(min_length=2, max_length=2)] | None  # done, total
    result: Any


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
    conflicts: dict[int, int] = {}  # jobs left as they were, each with the job that now holds its unique key


class Jobs:
    def __init__(self, box: Postbox) -> None:
        self._box = box

    async def get(self, job_id: int) -> JobInfo:
        found = await self.find(JobFilter(ids=[job_id]), limit=1) if 0 < job_id < 2**63 else None
        if not found:
            raise UnknownId(f"There is no job {job_id}.")
        return found[0]

    async def find(self, matching: JobFilter, *, limit: int = 100, before: int | None = None) -> list[JobInfo]:
        """Newest first. `before` is the last id of the page above."""
        return records(
            await self._box.db.fetch(*statement(sql.select, matching, limit, before)), JobInfo, "args", "result"
        )

    async def search(
        self, matching: JobFilter, *, limit: int = 100, before: int | None = None, seconds: float = 0.1
    ) -> tuple[list[JobInfo], int | None]:
        """`find`, cut short after about `seconds`. Also gives the `before` to go on with, or None at the end."""
        ids, before = await searching.search(self._box.db, matching, limit, before, seconds)
        return await self.find(JobFilter(ids=ids, states=matching.states), limit=limit) if ids else [], before

    async def failures(self, *, limit: int = 100) -> Failures:
        """The newest failed jobs, grouped by name and cause, the largest group first."""
        groups = records(await self._box.db.fetch(sql.failures, GROUPED, limit), FailureGroup)
        return Failures(await self.count_failed(), sum(group.jobs for group in groups), groups)

    async def count_failed(self) -> int:
        return int(await self._box.db.fetchval(sql.count_failed))

    async def count(self, matching: JobFilter, *, up_to: int = 2**62) -> int:
        return int(await self._box.db.fetchval(*statement(sql.count, matching, up_to)))

    async def attempts(self, job_id: int) -> list[FailedAttempt]:
        return records(await self._box.db.fetch(sql.attempts, job_id), FailedAttempt)

    async def why(self, job_id: int) -> str:
        """Why the job is not running."""
        job = await self.get(job_id)
        if job.wait_reason:
            return job.wait_reason
        if job.state != "ready":
            return f"it is not waiting: its state is {job.state}"
        ahead = await self._box.db.fetchval(sql.ahead, job_id)
        kind = self._box.registry.by_any_name.get(job.name)
        if kind and kind.chunk_wait and ahead < kind.chunk - 1:
            return f"it runs in a chunk of {kind.chunk}, which waits up to {kind.chunk_wait:g} s to fill"
        if not ahead:
            taker = "collector that asks" if kind and kind.cls.remote else "free slot"
            return f"it is next in line in queue {job.queue}, for the first {taker}"
        jobs = "1 job is" if ahead == 1 else f"{ahead:,}{' or more' * (ahead == 10_000)} jobs are"
        return f"{jobs} ahead of it in queue {job.queue}"

    async def result(self, job_id: int, *, timeout: Duration | None = None) -> Any:
        pause = 0.002
        with anyio.move_on_after(None if timeout is None else to_seconds(timeout, "timeout")):
            while row := await self._box.db.fetchrow(sql.outcome, job_id):
                if row["state"] == "succeeded":
                    return row["result"] and msgspec.json.decode(row["result"])
                if row["state"] in ("failed", "cancelled"):
                    raise JobFailed(row["error"] or row["state"])
                await anyio.sleep(pause := min(pause * 1.3, 0.25))
            raise UnknownId(f"There is no job {job_id}.")
        raise TimeoutError(f"Job {job_id} did not end in time.")

    async def retry(self, matching: JobFilter) -> Retried:
        """Queue failed or cancelled jobs afresh, under their ids. Without `states`, it takes both."""
        retried = Retried()
        async for ids in self._slices(matching, ("failed", "cancelled")):
            for job, holder in await self._act(sql.retry, ids):
                if holder:
                    retried.conflicts[job] = holder
                else:
                    retried.ids.append(job)
        return retried

    async def retry_with(self, job_id: int, args: Mapping[str, Any]) -> Retried:
        """Retry with other arguments. One that still shows the mask keeps its stored value."""
        stored = await self._box.db.fetchrow(sql.stored_args, job_id)
        if stored is None:
            raise UnknownId(f"There is no failed or cancelled job {job_id}.")
        before = msgspec.json.decode(stored["args"])
        job = self._box.registry.build(stored["name"], {k: before.get(k) if v == MASK else v for k, v in args.items()})
        kind = job.__kind__
        ignored = kind.keys.get("unique_ignores"), kind.keys.get("limit_ignores")
        await self._box.db.execute(sql.replace_args, job_id, encode_lines(kind, [job]), *ignored)
        return await self.retry(JobFilter(ids=[job_id]))

    async def cancel(self, matching: JobFilter) -> list[int]:
        """A running job is interrupted, and shows as cancelled once it has stopped."""
        return await self._act_on_all(sql.cancel, matching, LIVE)

    async def run_now(self, matching: JobFilter) -> list[int]:
        return await self._act_on_all(sql.run_now, matching, ("scheduled", "ready"))

    async def delete(self, matching: JobFilter) -> list[int]:
        """Jobs that have not started are cancelled first, so that their flows settle. Running ones are left."""
        deleted: list[int] = []
        async for ids in self._slices(matching, ("waiting", "scheduled", "ready", "succeeded", "failed", "cancelled")):
            await self._act(sql.cancel_unstarted, ids)
            deleted += (await self._act(sql.delete, ids))[0][0]
        return deleted

    async def _act_on_all(self, query: str, matching: JobFilter, states: Sequence[State]) -> list[int]:
        return [job async for ids in self._slices(matching, states) for job in (await self._act(query, ids))[0][0]]

    async def _slices(self, matching: JobFilter, states: Sequence[State]) -> AsyncIterator[list[int]]:
        wanted = [state for state in states if matching.states is None or state in matching.states]
        matching, before = msgspec.structs.replace(matching, states=wanted), None
        while ids := await self._box.db.fetchval(*statement(searching.sql.ids, matching, SLICE, before)):
            yield ids
            before = ids[-1]

    async def _act(self, query: str, ids: list[int]) -> list[Any]:
        while True:
            try:
                return await self._box.db.fetch(query, ids)
            except CONTENDED:
                continue
