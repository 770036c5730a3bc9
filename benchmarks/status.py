"""The status of all queues must take under 100 ms with a million jobs queued."""

import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from postbox import Job, Postbox
from postbox.database.private import PrivateServer

READY = {"bulk": 600_000, "mail": 90_000, "small": 300} | {
    f"queue-{number}": 10_000 for number in range(11)
}
SCHEDULED = 200_000


class Ping(Job):
    number: int


async def main(url: str) -> None:
    async with Postbox.connect(url) as box:
        await box.migrate()
        for queue, count in READY.items():
            await box.dispatch_many((Ping(number=number) for number in range(count)), queue=queue)
        await box.dispatch_many(
            (Ping(number=number) for number in range(SCHEDULED)), queue="bulk", delay=3_600
        )
        times = []
        for _ in range(20):
            started = time.perf_counter()
            queues = await box.queues.status()
            times.append((time.perf_counter() - started) * 1000)
    print(
        f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms (target: under 100)"
    )
    for queue in queues:
        if queue.ready:
            print(f"{queue.name:9} {READY[queue.name]:8,} ready, reported as {queue.ready:8,}")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres").running() as url,
    ):
        uvloop.run(main(url))
