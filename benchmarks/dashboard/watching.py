"""What ten open dashboards cost the drain rate.

Two drains differ by far more than 5%, so it compares moments within one. The dashboards refresh at
their real pace, but in step: each turn begins with the requests that are due, and has none after
its busy window. A turn's cost is how far it falls short of the rate in its own quiet window.
"""

import asyncio
import itertools
import statistics
from datetime import datetime
from math import sqrt

import anyio

from benchmarks.dashboard.host import Host
from postbox.database import Queries

sql = Queries(__file__)
BACKLOG = 4_000_000
TURN = 2.5  # seconds
BUSY = 0.25  # or until every request has its answer
JOBS = "/api/jobs?limit=50&silenced=false"
# Each is a page's seconds between refreshes, and its requests.
OPEN_PAGES = [
    *[(5, ["/api/overview", "/api/metrics"])] * 4,
    *[(5, ["/api/overview"])] * 2,
    *[(5, ["/api/overview", JOBS])] * 2,
    (10, ["/api/metrics", "/api/metrics/jobs", "/api/metrics/hosts"]),
    (15, ["/api/failures"]),
]


async def fill_backlog(host: Host) -> None:
    await host.box.queues.pause("drain")
    if await host.box.db.execute(sql.fill, BACKLOG) != "INSERT 0 0":
        await host.box.db.execute("vacuum analyze postbox.live")
        await host.box.db.execute("checkpoint")


async def time_drain(host: Host) -> None:
    await fill_backlog(host)
    edges = await _drain_in_turns(host)
    counts = await host.box.db.fetchval(sql.finished_between, edges)
    seconds = [(end - start).total_seconds() for start, end in itertools.pairwise(edges)]
    windows = list(zip(counts, seconds, strict=True))
    # The first warms up, and the last runs dry.
    turns = list(zip(windows[::2], windows[1::2], strict=True))[1:-1]
    rate = sum(jobs for _, (jobs, _) in turns) / sum(length for _, (_, length) in turns)
    costs = [
        (quiet_jobs / quiet * busy - busy_jobs) / (rate * TURN)
        for (busy_jobs, busy), (quiet_jobs, quiet) in turns
    ]
    error = statistics.stdev(costs) / sqrt(len(costs))
    print(
        f"{rate:,.0f} jobs a second between requests. Each turn's cost:",
        *(f"{cost:.1%}" for cost in costs),
    )
    print(
        f"Ten dashboards cost {statistics.mean(costs):.1%}, "
        f"with a standard error of {error:.1%} (target: under 5%)"
    )


async def _drain_in_turns(host: Host) -> list[datetime]:
    """Gives the times at which the windows began and ended."""
    db = host.box.db
    last = await db.fetchval(sql.last_id)
    await host.box.queues.resume("drain")
    edges = [await db.fetchval(sql.now)]
    for turn in itertools.count():
        began = anyio.current_time()
        await asyncio.gather(anyio.sleep(BUSY), host.get_all(_due(turn)))
        edges.append(await db.fetchval(sql.now))
        await anyio.sleep_until(began + TURN)
        edges.append(await db.fetchval(sql.now))
        if await db.fetchval(sql.has_finished, last):
            break
    return edges


def _due(turn: int) -> list[str]:
    pages = enumerate(OPEN_PAGES, turn)
    return [
        path for place, (every, paths) in pages if place % (every / TURN) == 0 for path in paths
    ]
