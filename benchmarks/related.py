"""Finding one profile's relations among 200,000 profiles may take at most twice as long as among
20,000.
"""

import statistics
import tempfile
import time
from pathlib import Path

import uvloop

import postbox
from postbox.database import Database, Queries, connect, migrate
from postbox.database.private import PrivateServer
from postbox.handlers.discovery.settings import DiscoverySettings
from postbox.handlers.discovery.store.relations import find_related

sql = Queries(__file__)

SIZES = (20_000, 200_000)
PROBES = range(1, 201)


async def measure(db: Database) -> tuple[float, float]:
    """Return the median milliseconds of a search, and the mean number of relations found."""
    seconds = []
    found = []
    for profile_id in (*PROBES, *PROBES):  # the first pass warms caches
        started = time.perf_counter()
        found.append(await find_related(db, DiscoverySettings(), profile_id, "instagram"))
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[len(PROBES) :]) * 1000, statistics.mean(found)


async def main(url: str) -> None:
    db = await connect(url)
    for schema, folder in (("postbox", "queues/sql"), ("creators", "handlers")):
        await migrate(db, schema, Path(postbox.__file__).parent / folder)
    medians = []
    for size in SIZES:
        await db.execute(sql.seed, size)
        await db.execute("vacuum analyze")
        await db.execute("checkpoint")
        median, found = await measure(db)
        medians.append(median)
        print(f"{size:>7,} profiles: {median:.1f} ms a search, {found:.1f} relations found")
    print(f"ratio: {medians[1] / medians[0]:.2f} (target: at most 2)")
    await db.close()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder) / "postgres").running() as url,
    ):
        uvloop.run(main(url))
