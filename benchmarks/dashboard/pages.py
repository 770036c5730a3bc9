"""How long each page's requests take, and how soon a search has its first result."""

import statistics
from collections.abc import Awaitable, Callable
from functools import partial
from time import perf_counter

from benchmarks.dashboard.host import Host
from postbox.database import Queries
from postbox.http.paging import cursor_for

sql = Queries(__file__)
REPEATS = 20
JOBS = "/api/jobs?limit=50"
# /metrics takes the same survey as /api/overview, but never shares it, so it stands for the
# overview's worst case.
PAGES = {
    "frame of a page": ["/jobs"],
    "overview": ["/metrics", "/api/metrics"],
    "queues": ["/api/queues", "/api/processes"],
    "jobs": [f"{JOBS}&silenced=false"],
    "jobs, last page": [f"{JOBS}&cursor={cursor_for(40)}"],
    **{
        f"jobs, {state}": [f"{JOBS}&state={state}"]
        for state in ("running", "ready", "scheduled", "waiting", "succeeded", "failed")
    },
    "jobs of a queue and name": [f"{JOBS}&queue=queue-3&name=Job13"],
    "jobs with a tag": [f"{JOBS}&tag=vip"],
    "jobs of a batch": [f"{JOBS}&flow=6500000"],
    "a job": ["/api/jobs/6100000", "/api/jobs/6100000/attempts", "/api/jobs/6100000/why"],
    "failures": ["/api/failures"],
    "flows": ["/api/flows?limit=50"],
    "flows, last page": [f"/api/flows?limit=50&cursor={cursor_for(6_450_030)}"],
    "a batch of 100,000": ["/api/flows/6500000/tree"],
    "schedules and limits": ["/api/schedules", "/api/limits"],
    **{
        f"metrics, {span}": [f"/api/metrics{part}?span={span}" for part in ("", "/jobs", "/hosts")]
        for span in ("1h", "6h", "24h", "7d")
    },
    "profiles": ["/api/search/profiles?limit=50"],
    "profiles, last page": [f"/api/search/profiles?limit=50&cursor={cursor_for((100, 50_000))}"],
    "profiles, search": ["/api/search/profiles?limit=50&q=creator+99999"],
    "a profile": [
        f"/api/profiles/2{part}"
        for part in ("", "/metrics", "/videos", "/related", "/insights", "/figures")
    ],
    "leaderboards and trending": [
        "/api/leaderboards",
        "/api/trending",
        "/api/trending/videos",
        "/api/categories",
    ],
    "links": [
        "/api/links?state=parsed&limit=50",
        "/api/links?state=rejected",
        "/api/links?profile_id=2",
    ],
    "an import": [
        "/api/imports",
        "/api/imports/1/items?limit=50",
        "/api/imports/1/items?state=failed",
    ],
    "an owner": [
        "/api/owners/1",
        "/api/owners/1/snapshot",
        "/api/watchers?workspace_id=1&limit=50",
    ],
    "collectors": ["/api/collectors", "/api/instagram/coverage"],
    "WebSub": ["/api/youtube", "/api/subscriptions?limit=50"],
}
SEARCHES = {
    "text in recent jobs": {"q": "chapter 60999"},
    "text in errors": {"q": "has no price"},
    "text in errors, among failed jobs": {"q": "row 102 has", "state": "failed"},
    "an argument that one job in 200,000 has": {"arg": "user_id=100007"},
    "a name that only the oldest job has": {"name": "Rare"},
    "text that only the oldest job has": {"q": "needle"},
    "an argument that only the oldest job has": {"arg": "title=needle"},
    "a word that no job has": {"q": "nowhere"},
    "a number that no job has": {"q": "987654321"},
    "a Cyrillic word that no job has": {"q": "нигде"},
}


async def time_pages(host: Host) -> None:
    print(f"A page's requests, sent at once, {REPEATS} times (target: p95 within 200 ms)")
    for title, paths in PAGES.items():
        first, *later = (
            took * 1000 for took in await _seconds(partial(host.get_all, paths), REPEATS + 1)
        )
        p95 = sorted(later)[int(0.95 * REPEATS) - 1]
        print(
            f"  {title:28} first {first:4.0f}  median "
            f"{statistics.median(later):4.0f}  p95 {p95:4.0f} ms"
        )


async def time_searches(host: Host) -> None:
    print(
        "Time to the first result or the end, "
        "following `next` as the dashboard does (target: within 1 s)"
    )
    for title, filters in SEARCHES.items():
        await _time_search(title, partial(_until_found, host, filters))
    async with host.box.db.acquire() as db, db.transaction():
        await db.execute("set local jit = off")
        await _time_search(
            "floor: a bare parallel scan for a word", partial(db.execute, sql.bare_scan)
        )


async def _time_search(title: str, search: Callable[[], Awaitable[object]]) -> None:
    first, *later = await _seconds(search, 4)
    print(f"  {title:42} first {first:5.2f}  median of 3 more {statistics.median(later):5.2f} s")


async def _until_found(host: Host, filters: dict[str, str]) -> None:
    page = await host.get(JOBS, **filters)
    while page["next"] and not page["items"]:
        page = await host.get(JOBS, **filters, cursor=page["next"])


async def _seconds(run: Callable[[], Awaitable[object]], times: int) -> list[float]:
    took = []
    for _ in range(times):
        began = perf_counter()
        await run()
        took.append(perf_counter() - began)
    return took
