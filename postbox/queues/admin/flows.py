"""Chains and batches, once they are stored."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import msgspec

from postbox.database import Database, Pool, Queries
from postbox.queues.admin.jobs import Jobs, Retried, State
from postbox.queues.admin.rows import records
from postbox.queues.errors import UnknownId
from postbox.queues.runtime.connections import EngineDatabase

sql = Queries(__file__)
FlowState = Literal["waiting", "running", "succeeded", "failed", "cancelled"]
DRAWN_FLOWS = 100
DRAWN_JOBS = 24  # of each flow


class FlowInfo(msgspec.Struct):
    """A nested flow counts as one member."""

    id: int
    root: int
    parent: int | None
    step: int | None
    kind: Literal["chain", "batch"]
    name: str | None
    state: FlowState
    allow_failures: bool
    total: int
    succeeded: int
    failed: int
    cancelled: int
    created_at: datetime
    finished_at: datetime | None

    @property
    def progress(self) -> float:
        """The share of its members that have ended."""
        return (self.succeeded + self.failed + self.cancelled) / self.total if self.total else 1.0


class FlowMember(msgspec.Struct):
    id: int
    flow: int
    step: int  # its place in a chain, 0 in a batch, negative for a callback
    name: str
    state: State


class FlowTree(msgspec.Struct):
    """A flow, then the flows nested in it, and the first jobs of each. A large one is cut short."""

    flows: list[FlowInfo]
    jobs: list[FlowMember]


class Flows:
    def __init__(self, db: EngineDatabase, pool: Pool, jobs: Jobs) -> None:
        self._db = db
        self._pool = pool
        self._jobs = jobs

    async def get(self, flow_id: int, *, connection: Database | None = None) -> FlowInfo:
        db = self._db.borrow(connection) if connection else self._pool
        rows = await db.fetch(sql.get, flow_id) if 0 < flow_id < 2**63 else None
        if not rows:
            raise UnknownId(f"There is no chain or batch {flow_id}.")
        return records(rows, FlowInfo)[0]

    async def find(
        self, *, state: FlowState | None = None, limit: int = 100, before: int | None = None
    ) -> list[FlowInfo]:
        """Outermost flows, newest first."""
        rows = await self._pool.fetch(sql.find, state, before or 2**63 - 1, limit)
        return records(rows, FlowInfo)

    async def tree(self, flow_id: int) -> FlowTree:
        flows = [await self.get(flow_id)]
        flows += records(await self._pool.fetch(sql.nested, flow_id, DRAWN_FLOWS), FlowInfo)
        jobs = await self._pool.fetch(sql.members, [flow.id for flow in flows], DRAWN_JOBS)
        return FlowTree(flows, records(jobs, FlowMember))

    async def cancel(self, flow_id: int) -> bool:
        """Cancel every member at every depth, running ones too. False if it had settled already."""
        await self.get(flow_id)
        return bool(await self._db.fetchval(sql.cancel, flow_id))

    async def retry(self, flow_id: int) -> Retried:
        """Retry its failed members at every depth, which revives what they cancelled."""
        await self.get(flow_id)
        failed = await self._pool.fetchval(sql.failed_members, flow_id)
        return await self._jobs.retry(failed)
