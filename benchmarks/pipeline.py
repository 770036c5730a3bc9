"""The nightly pipeline: its time and memory by size, and how HTTP answers while it runs and images
render.

Run `python -m benchmarks.pipeline [seed] [scale] [memory] [load] [--data FOLDER]` on Linux. Every
profile is watched, and has 35 days of counts and three posts with daily statistics. PostgreSQL has
its default, durable settings. Seeding takes a minute and 3 GB of disk; `--data` keeps it for the
next run.
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
import tracemalloc
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import uvloop

from postbox.config import build_settings
from postbox.database import Queries, connect
from postbox.database.private import PrivateServer
from postbox.handlers.pipeline.jobs import phases
from postbox.handlers.pipeline.store import figures, rollups
from postbox.handlers.youtube.standin import YouTubeStandIn
from postbox.service.running import open_service
from postbox.service.storage import open_storage
from postbox.testing.servers import serve
from tests.project import Project, free_port

sql = Queries(__file__)

SMALL = 10_000
LARGE = 100_000
IMAGES = 1000


async def seed(server, size):
    admin = await connect(server.url())
    if not await admin.fetchval("select true from pg_database where datname = $1", f"seed_{size}"):
        await admin.execute("drop database if exists seeding")
        await admin.execute("create database seeding")
        async with open_storage(
            build_settings({"database": {"url": server.url("seeding")}}), migrate=True
        ):
            db = await connect(
                server.url("seeding"), server_settings={"benchmark.profiles": str(size)}
            )
            await db.execute(sql.seed)
            await db.execute("vacuum analyze")
            await db.close()
        await admin.execute(f"alter database seeding rename to seed_{size}")
    await admin.close()


@asynccontextmanager
async def running(server, size, **environ):
    """A `postbox serve` on a fresh copy of the seeded database."""
    admin = await connect(server.url())
    await admin.execute("drop database if exists run")
    await admin.execute(f"create database run template seed_{size} strategy file_copy")
    await admin.close()
    youtube = YouTubeStandIn()
    async with serve(youtube.app) as url:
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder))
            project.environ |= {
                "DATABASE_URL": server.url("run"),
                "POSTBOX_CREATORS__ENABLED": "true",
                **environ,
            }
            project.environ |= {
                f"POSTBOX_YOUTUBE__{key.upper()}": text
                for key, text in youtube.settings(url).items()
            }
            db = await connect(server.url("run"))
            try:
                yield project, db, youtube
            finally:
                await db.close()
                await asyncio.to_thread(project.close)


def own_memory(pid):
    """In MB, without shared buffers and mapped files."""
    with suppress(FileNotFoundError, ProcessLookupError, TypeError):
        return (
            int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
        )
    return 0


async def time_pipeline(server, size):
    async with running(server, size) as (project, db, _):
        host = project.serve()
        started = time.perf_counter()
        service_peak = 0
        backend_peak = 0
        command = asyncio.create_task(asyncio.to_thread(project.output, "pipeline:run"))
        while not command.done():
            service_peak = max(service_peak, own_memory(host.process.pid))
            backend_peak = max(backend_peak, *map(own_memory, await db.fetchval(sql.backend_pids)))
            await asyncio.wait([command], timeout=0.05)
        await command
        seconds = time.perf_counter() - started
        scores = (await db.fetchrow(sql.counts))["scores"]
    print(
        f"{size:,} profiles: {seconds:.1f} s, {scores:,} scores;"
        f" peak memory {service_peak:.0f} MB in the service, "
        f"{backend_peak:.0f} MB in one PostgreSQL process"
    )
    return seconds


async def scale(server):
    small, large = [await time_pipeline(server, size) for size in (SMALL, LARGE)]
    print(f"Ten times the profiles take {large / small:.1f} times as long")


async def memory(server):
    """The first batch of each kind, alone and on new connections, so that no earlier job's
    memory is counted.
    """
    day = datetime.now(UTC).date() - timedelta(days=1)
    for size in (SMALL, LARGE):
        async with running(server, size) as (_, db, _):
            settings = build_settings({"database": {"url": server.url("run")}})
            profiles = (await figures.profile_ranges(db, settings.pipeline.batch_size))[0]
            watchers = (await rollups.watcher_ranges(db))[0]
            # The rollups' first batch reaches further than the figures' first batch.
            await rollups.store_counts(db, day, profiles[1] + 1, watchers[1])
            for job, (first, last) in (
                (phases.CalculateProfileMetricsBatch, profiles),
                (phases.BuildDailyRollupsBatch, watchers),
                (phases.CalculateTrendingScoresBatch, profiles),
            ):
                python, backend = await peak_memory(
                    settings, db, job(day=day, first_id=first, last_id=last)
                )
                print(
                    f"{size:,} profiles, {job.__name__}: {python:.2f} MB in Python, "
                    f"{backend:.1f} MB in PostgreSQL"
                )


async def peak_memory(settings, db, job):
    async with open_service(settings, migrate=True) as service:
        await service.box.record()
        job_id = await service.box.dispatch(job)
        tracemalloc.start()
        drain = asyncio.create_task(service.box.drain(["pipeline"]))
        backend_peak = 0
        while not drain.done():
            backend_peak = max(backend_peak, *map(own_memory, await db.fetchval(sql.backend_pids)))
            await asyncio.wait([drain], timeout=0.003)
        python_peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        await drain
        assert (await service.box.jobs.get(job_id)).state == "succeeded"
    return python_peak, backend_peak


async def load(server):
    """With two renderers instead of the default one, so that both cores stay busy."""
    async with running(server, LARGE, POSTBOX_LIMITS__OG_IMAGES__CONCURRENCY="2") as (
        project,
        db,
        youtube,
    ):
        port = free_port()
        host = project.serve(port, POSTBOX_HTTP__PUBLIC_URL=f"http://127.0.0.1:{port}")
        channel = youtube.add_channel("pusher")
        await asyncio.to_thread(project.output, "import", "https://www.youtube.com/@pusher")
        async with asyncio.timeout(20):
            while not youtube.hub.subscriptions(channel.id):
                await asyncio.sleep(0.05)

        await asyncio.to_thread(project.output, "og-images:generate", "--limit", str(IMAGES))
        pipeline = asyncio.create_task(asyncio.to_thread(project.output, "pipeline:run"))
        samples = []
        async with aiohttp.ClientSession(host.url, raise_for_status=True) as client:
            while (
                not pipeline.done()
                or await db.fetchval("select count(*) from creators.profile_previews") < IMAGES
            ):
                health = await timed(client.get("/healthz"))
                push = await timed(youtube.publish(channel, "Pushed"))
                samples.append((health, push, not pipeline.done()))
                await asyncio.sleep(0.03)
        await pipeline
        assert (await db.fetchrow(sql.counts))["pushed"] == len(samples)

    for when, chosen in (
        ("pipeline and images", [s for s in samples if s[2]]),
        ("whole run", samples),
    ):
        for column, name in enumerate(("/healthz", "push")):
            cuts = statistics.quantiles(
                [sample[column] for sample in chosen], n=100, method="inclusive"
            )
            print(f"{when}, {name}: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, of {len(chosen)}")


async def timed(request):
    started = time.perf_counter()
    await request
    return (time.perf_counter() - started) * 1000


async def run(server, parts):
    for size in (SMALL, LARGE):
        await seed(server, size)
    for part in (scale, memory, load):
        if part.__name__ in parts or not parts:
            await part(server)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = PrivateServer(options.data or Path(folder))
        with server.running():
            uvloop.run(run(server, options.parts))


if __name__ == "__main__":
    main()
