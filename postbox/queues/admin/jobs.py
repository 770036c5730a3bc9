"""Finding jobs, and acting on one or on all that match."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import anyio
import msgspec

from postbox.database import Queries
from postbox.queues.admin.rows import records
from postbox.queues.arguments import MASK, encode_lines
from postbox.queues.errors import Duration, JobFailed, UnknownId, to_seconds
from postbox.queues.link import CONTENDED

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

sql = Queries(__file__)
State = Literal["waiting", "scheduled", "ready", "running", "succeeded", "failed", "cancelled"]
LIVE: tuple[State, ...] = ("waiting", "scheduled", "ready", "running")
SLICE = 1_000  # jobs that one statement of a bulk action touches, so that workers are not stalled


class JobFilter(msgspec.Struct, kw_only=True, frozen=True):
    ids: Sequence[int] | None = None
    states: Sequence[State] | None = None
    queue: str | None = None
    name: str | None = None
    tag: str | None = None
    flow: int | None = None
    first_id: int | None = None
    last_id: int | None = None
    finished_before: datetime | None = None


_CONDITIONS = {
    "ids": "id = any($::bigint[])",
    "queue": "queue = $",
    "name": "name = $",
    "tag": "tags is not null and tags @> array[$::text]",
    "flow": "flow = $",
    "first_id": "id >= $",
    "last_id": "id <= $",
    "finished_before": "finished_at < $",
}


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
    progress: tuple[int, int] | None
    result: Any


class FailedAttempt(msgspec.Struct):
    attempt: int
    started_at: datetime | None
    failed_at: datetime
    error: str
    traceback: str | None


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
            await self._box.db.fetch(*_query(sql.select, matching, limit, before)), JobInfo, "args", "result"
        )

    async def count(self, matching: JobFilter, *, up_to: int = 2**62) -> int:
        return int(await self._box.db.fetchval(*_query(sql.count, matching, up_to)))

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
        if not ahead:
            return f"it is next in line in queue {job.queue}, for the first free slot"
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
            await self._act(sql.cancel, ids)
            deleted += (await self._act(sql.delete, ids))[0][0]
        return deleted

    async def _act_on_all(self, query: str, matching: JobFilter, states: Sequence[State]) -> list[int]:
        return [job async for ids in self._slices(matching, states) for job in (await self._act(query, ids))[0][0]]

    async def _slices(self, matching: JobFilter, states: Sequence[State]) -> AsyncIterator[list[int]]:
        wanted = [state for state in states if matching.states is None or state in matching.states]
        matching, before = msgspec.structs.replace(matching, states=wanted), None
        while ids := await self._box.db.fetchval(*_query(sql.ids, matching, SLICE, before)):
            yield ids
            before = ids[-1]

    async def _act(self, query: str, ids: list[int]) -> list[Any]:
        while True:
            try:
                return await self._box.db.fetch(query, ids)
            except CONTENDED:
                continue


def _query(template: str, matching: JobFilter, limit: int, before: int | None = None) -> tuple[Any, ...]:
    """Only the conditions in use appear, so that the planner can leave out whole tables."""
    conditions, values = ["true"], []
    given = [(condition, getattr(matching, field)) for field, condition in _CONDITIONS.items()]
    for condition, value in [*given, ("id < $", before)]:
        if value is not None:
            values.append(value)
            conditions.append(condition.replace("$", f"${len(values)}"))
    if matching.states is not None:
        places = {
            "live" if state in LIVE else "history" if state == "succeeded" else "stopped" for state in matching.states
        }
        values.append(list(matching.states))
        conditions += [f"state = any(${len(values)}::text[])", f"place = any('{{{','.join(sorted(places))}}}')"]
    return template.replace("{conditions}", " and ".join(conditions)).replace("{limit}", str(int(limit))), *values
