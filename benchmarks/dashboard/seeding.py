"""Fills the tables directly, with 40 job names on 10 queues and 4 hosts."""

from benchmarks.dashboard.host import service_on
from postbox.database import Queries

sql = Queries(__file__)


async def seed(url: str) -> None:
    async with service_on(url) as service:
        if not await service.db.fetchval(sql.is_seeded):
            await service.box.record()
            for statement in (
                sql.profiles,
                sql.history,
                sql.waiting,
                sql.failed,
                sql.flows,
                "vacuum analyze",
            ):
                await service.db.execute(statement)
        if not await service.db.fetchval(sql.has_failed):  # an earlier run has retried them
            await service.db.execute(sql.failed)
        if await service.db.execute(sql.forget_earlier_runs) != "DELETE 0":
            await service.db.execute("vacuum analyze postbox.history, postbox.live")
        await service.db.execute(sql.runs)
        await service.db.execute("vacuum analyze postbox.runs, postbox.stopped")
