"""1,000 idle long polls must hold no database connection each, and cost other jobs under 10%."""

import statistics

import anyio
import uvloop

from benchmarks.collectors.server import Server, running_server
from postbox import Context, Job, Postbox
from postbox.database import Queries
from postbox.handlers.instagram.standin.collector import ScriptedCollector

sql = Queries(__file__)

POLLS = 1000
WAIT = 20
JOBS = 50_000
ROUNDS = 7


class DoNothing(Job):
    async def handle(self, ctx: Context) -> None:
        pass


async def keep_polling(collector: ScriptedCollector, first_wait: float) -> None:
    await collector.lease(wait=first_wait)
    await collector.run()


async def jobs_a_second(server: Server, box: Postbox) -> float:
    ids = await box.dispatch_many([DoNothing()] * JOBS)
    while await server.db.fetchval(sql.any_left):
        await anyio.sleep(0.25)
    return JOBS / float(await server.db.fetchval(sql.seconds_taken, ids[0]))


async def measure(label: str, server: Server, box: Postbox) -> float:
    rates = [await jobs_a_second(server, box) for _ in range(ROUNDS)]
    print(
        f"{label}: {statistics.median(rates):,.0f} jobs a second "
        f"({min(rates):,.0f} to {max(rates):,.0f}), "
        f"{await server.db.fetchval(sql.connections)} database connections"
    )
    return statistics.median(rates)


async def main() -> None:
    async with (
        running_server('jobs = ["benchmarks.collectors.idle"]') as server,
        Postbox.connect(server.database_url, jobs=[DoNothing]) as box,
    ):
        collectors = await server.collectors(POLLS, {})
        await jobs_a_second(server, box)
        alone = await measure("no polls", server, box)
        async with anyio.create_task_group() as tasks:
            # Staggered, so that polls end and start again all the time, as a real fleet's do.
            for index, collector in enumerate(collectors):
                tasks.start_soon(keep_polling, collector, WAIT * index / POLLS)
            while await server.db.fetchval(sql.checked_in) < POLLS:
                await anyio.sleep(0.5)
            beside = await measure(f"{POLLS:,} polls", server, box)
            tasks.cancel_scope.cancel()
    print(f"cost: {1 - beside / alone:.1%} (target: under 10%)")


if __name__ == "__main__":
    uvloop.run(main())
