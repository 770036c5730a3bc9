"""Queues and the processes that serve them. A change here reaches every host, and outlasts restarts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from postbox.database import Queries
from postbox.queues.checks import check_int, check_name

if TYPE_CHECKING:
    from postbox.queues.box import Postbox

sql = Queries(__file__)


class Queues:
    def __init__(self, box: Postbox) -> None:
        self._box = box

    async def in_use(self) -> list[str]:
        """The queues that have a job waiting for its time or its turn."""
        return list(await self._box.db.fetchval(sql.in_use))

    async def pause(self, queue: str) -> None:
        """Running jobs go on."""
        await self._box.db.execute(sql.pause, check_name(queue, "A queue's name"), True)

    async def resume(self, queue: str) -> None:
        await self._box.db.execute(sql.pause, check_name(queue, "A queue's name"), False)

    async def resize(self, queue: str, concurrency: int | None) -> None:
        """Set the queue's slots in each process. None goes back to the configured number."""
        slots = None if concurrency is None else check_int(concurrency, "concurrency", 1)
        await self._box.db.execute(sql.resize, check_name(queue, "A queue's name"), slots)

    async def restart(self) -> int:
        """Ask every worker to end after its running jobs. Returns how many there are."""
        return int(await self._box.db.fetchval(sql.restart))
