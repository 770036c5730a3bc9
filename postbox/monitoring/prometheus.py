"""/metrics. Every host reports the whole system, from the database."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, get_args

from aiohttp import web

from postbox.database import Database
from postbox.http.routing import Call, Routes
from postbox.monitoring.attention import Kind, Survey, survey
from postbox.queues.admin import metrics

if TYPE_CHECKING:
    from prometheus_client import Metric

routes = Routes(creators=False)
Sums = Counter[tuple[str, str, str]]  # by field of the rollups, queue and job name
SETTLES_IN = timedelta(minutes=2)


class Totals:
    """Counters since this host's first scrape. A plain sum of the rollups would fall whenever old ones are pruned."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._settled: Sums = Counter()
        self._since: datetime | None = None

    async def read(self, db: Database, now: datetime) -> Sums:
        async with self._lock:
            edge = now - SETTLES_IN
            if self._since is None or edge > self._since:
                self._settled.update(await _sums(db, self._since or edge, edge))
                self._since = edge
            totals = self._settled.copy()
            totals.update(await _sums(db, self._since, now + SETTLES_IN))
            return totals


TOTALS = web.AppKey("totals", Totals)


class Scrape:
    def __init__(self, state: Survey, totals: Sums) -> None:
        self._state, self._totals = state, totals

    def collect(self) -> Iterator[Metric]:
        yield from _queues(self._state)
        yield from _runs(self._totals)
        yield from _limits(self._state)
        yield from _health(self._state)


@routes.setup
def add_totals(app: web.Application) -> None:
    app[TOTALS] = Totals()


@routes.get("/metrics", scope="read", produces="text/plain")
async def get_metrics(call: Call) -> web.Response:
    """Metrics for Prometheus."""
    from prometheus_client import generate_latest

    state = await survey(call.box, call.settings)
    scrape = Scrape(state, await call.request.app[TOTALS].read(call.db, state.at))
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=generate_latest(scrape), headers=headers)


async def _sums(db: Database, start: datetime, end: datetime) -> Sums:
    sums: Sums = Counter()
    for runs in await metrics.between(db, start, end):
        sums.update(
            {
                (field, runs.queue, runs.name): getattr(runs, field)
                for field in metrics.Runs.__struct_fields__
            }
        )
    return sums


def _queues(state: Survey) -> Iterator[Metric]:
    states = ("ready", "scheduled", "waiting", "running")
    jobs = [(queue.name, each, getattr(queue, each)) for queue in state.queues for each in states]
    yield _family(
        "queue_jobs", "Jobs that have not ended. Large counts are estimates.", "queue state", jobs
    )
    for name, meaning, field in (
        ("queue_oldest_job_age_seconds", "How long the oldest due job has waited.", "oldest_age"),
        ("queue_slots", "Slots in all live workers.", "slots"),
        ("queue_paused", "1 while the queue is paused.", "paused"),
    ):
        yield _family(
            name,
            meaning,
            "queue",
            [(queue.name, getattr(queue, field) or 0) for queue in state.queues],
        )
    waits = [(queue.name, queue.expected_wait) for queue in state.queues]
    yield _family(
        "queue_expected_wait_seconds", "How long a job queued now would wait.", "queue", waits
    )


def _runs(totals: Sums) -> Iterator[Metric]:
    outcomes = [
        (*job, field, n)
        for (field, *job), n in totals.items()
        if field in ("succeeded", "retried", "failed")
    ]
    yield _family(
        "job_runs_total",
        "Runs that ended. Retried ones failed with tries left.",
        "queue name outcome",
        outcomes,
    )
    for name, meaning, wanted in (
        ("job_starts_total", "Runs that started.", "started"),
        ("job_run_seconds_total", "Time spent running.", "run_seconds"),
        ("job_wait_seconds_total", "Time from due to started.", "wait_seconds"),
    ):
        yield _family(
            name,
            meaning,
            "queue name",
            [(*job, n) for (field, *job), n in totals.items() if field == wanted],
        )


def _limits(state: Survey) -> Iterator[Metric]:
    held = [(limit.name, bool(limit.held_until)) for limit in state.limits]
    yield _family("limit_held", "1 while the limit is held.", "limit", held)
    budgets = [limit for limit in state.limits if "daily" in limit.rule]
    yield _family(
        "budget_size",
        "The daily budget.",
        "limit",
        [(one.name, one.rule["daily"]) for one in budgets],
    )
    yield _family(
        "budget_used",
        "What is spent of it today.",
        "limit",
        [(one.name, one.used_today) for one in budgets],
    )
    forecasts = [(one.name, one.forecast) for one in budgets]
    yield _family("budget_forecast", "The day's use, at its pace so far.", "limit", forecasts)


def _health(state: Survey) -> Iterator[Metric]:
    yield _family("workers", "Live worker processes.", "", [(len(state.processes),)])
    yield _family(
        "failed_jobs", "Failed jobs that nobody has retried or deleted.", "", [(state.failed_jobs,)]
    )
    seen = [
        (one.id, one.name, one.last_seen_at and one.last_seen_at.timestamp())
        for one in state.collectors
    ]
    yield _family(
        "collector_last_seen_timestamp_seconds", "A collector's last contact.", "id collector", seen
    )
    alerts = [(kind, sum(alert.kind == kind for alert in state.alerts)) for kind in get_args(Kind)]
    yield _family("alerts", "What needs attention, by the rules in [alerts].", "kind", alerts)


def _family(name: str, meaning: str, labels: str, rows: Iterable[tuple[Any, ...]]) -> Metric:
    """Each row is its label values and then its value, where None leaves it out."""
    from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily

    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"postbox_{name}", meaning, labels=labels.split())
    for *values, value in rows:
        if value is not None:
            family.add_metric([str(each) for each in values], value)
    return family
