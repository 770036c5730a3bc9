"""Stores what running jobs have reported with `ctx.progress`.

It goes to the process's row and not the job's, which a handler's own transaction may be writing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import anyio
import msgspec

from postbox.database import Queries
from postbox.queues.context import Context
from postbox.queues.runtime.background import Background
from postbox.queues.runtime.connections import EngineDatabase, EnginePool
from postbox.queues.runtime.gatherer import Gatherer

sql = Queries(__file__)
AT_MOST_EVERY = 0.1


class Progress:
    def __init__(
        self,
        pool: EnginePool,
        background: Background,
        process: Callable[[], int],
        running: Callable[[], Iterable[Context]],
    ) -> None:
        self._process = process
        self._running = running
        # A write stores all that is known by then, so a lost one needs no second try.
        self._changes: Gatherer[None] = Gatherer(
            pool, background, write=self._write, give_up=lambda *_: True, key=type
        )

    def note_change(self) -> None:
        if not self._changes.waiting:
            self._changes.add(None)

    async def _write(self, _: list[None], db: EngineDatabase) -> None:
        reports = {
            job_id: ctx.reported for ctx in self._running() if ctx.reported for job_id in ctx.ids
        }
        await db.execute(sql.store, self._process(), msgspec.json.encode(reports).decode())
        await anyio.sleep(AT_MOST_EVERY)
