"""Reads and writes steps. All of a process's jobs share its round trips and commits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable
from operator import attrgetter
from typing import Any

import asyncpg
import msgspec

from postbox.database import Connection, Database, Queries
from postbox.queues.dispatch.statements import Statement
from postbox.queues.errors import DispatchError
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import EngineDatabase, EnginePool
from postbox.queues.runtime.gatherer import SharedCommits
from postbox.queues.steps.journal import Step
from postbox.queues.steps.messages import Message

sql = Queries(__file__)
_encoder = msgspec.json.Encoder()
_steps = msgspec.json.Decoder(list[Step])
_step = msgspec.json.Decoder(Step)


class StepStore:
    """A write for a job gives None or False if the job's claim is gone."""

    def __init__(self, pool: EnginePool, background: Background) -> None:
        self._records = SharedCommits(pool, background, _record)
        self._calls = SharedCommits(pool, background, _call, key=attrgetter("query"))

    def record(self, step: Step) -> Awaitable[bool]:
        return self._records.submit(step, len(step.value or ""))

    async def load(self, job_id: int) -> list[Step]:
        return _steps.decode(await self._submit(sql.load, job_id))

    async def wait_for(self, step: Step, seconds: float | None) -> Step | None:
        stored = await self._submit(sql.wait_for, _json(step), seconds)
        return _step.decode(stored) if stored else None

    async def start_run(self, step: Step, flow: Statement) -> Step | None:
        try:
            stored = await self._submit(sql.start_run, _json(step), *flow.params, size=flow.size)
        except asyncpg.InvalidParameterValueError as refusal:
            raise DispatchError(str(refusal)) from None
        return _step.decode(stored) if stored else None

    def send_once(self, step: Step, message: Message) -> Awaitable[str | None]:
        return self._submit(sql.send_once, _json(step), *message, size=len(message.body))

    def send(self, message: Message) -> Awaitable[str]:
        return self._calls.submit(message.statement(may_lock=True), len(message.body))

    def _submit(self, query: str, *params: object, size: int = 0) -> Awaitable[Any]:
        return self._calls.submit(Statement(query, params), size)


async def store_in_transaction(connection: Database, steps: list[Step]) -> None:
    await connection.execute(sql.store, _json(steps))


def _json(value: object) -> str:
    return _encoder.encode(value).decode()


def _record(steps: list[Step], db: EngineDatabase) -> Awaitable[list[bool]]:
    return db.fetchval(sql.record, _json(steps))


async def _call(statements: list[Statement], db: EngineDatabase) -> list[Any]:
    if len(statements) == 1:
        return [await db.fetchval(statements[0].query, *statements[0].params)]
    return await db.run(_call_together, statements, atomic=True)


async def _call_together(connection: Connection, statements: list[Statement]) -> list[Any]:
    places_by_query = defaultdict(list)
    for place, statement in enumerate(statements):
        places_by_query[statement.query].append(place)
    answers: list[Any] = [None] * len(statements)
    for query, places in places_by_query.items():
        rows = await connection.fetchmany(query, [statements[place].params for place in places])
        for place, (answer,) in zip(places, rows, strict=True):
            answers[place] = answer
    return answers
