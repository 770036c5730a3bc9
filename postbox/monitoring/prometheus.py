"""The metrics for Prometheus. Every host reports the whole system, from the database."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from prometheus_client import Metric, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily

from postbox.config import Settings
from postbox.database import Database
from postbox.monitoring.attention import KINDS, Gauge, Survey, monitors_of, survey
from postbox.queues.admin import metrics
from postbox.queues.box import Postbox

Sums = Counter[tuple[str, str, str]]  # by field of the rollups, queue and job name
SETTLES_IN = timedelta(minutes=2)


class Totals:
    """Counters since this host's first scrape. A plain sum would fall when rollups are pruned."""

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


class Scrape:
    """What `generate_latest` reads."""

    def __init__(self, gauges: list[Gauge]) -> None:
        self._gauges = gauges

    def collect(self) -> Iterator[Metric]:
        for name, meaning, labels, rows in self._gauges:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"postbox_{name}", meaning, labels=labels)
            for *label_values, value in rows:
                if value is not None:
                    family.add_metric([str(each) for each in label_values], value)
            yield family


async def scrape(box: Postbox, settings: Settings, totals: Totals) -> bytes:
    """Every metric, in Prometheus's text format."""
    state = await survey(box, settings)
    kinds = [*KINDS, *(kind for _, monitor in monitors_of(settings) for kind in monitor.kinds)]
    gauges = [
        *_queues(state),
        *_runs(await totals.read(box.db, state.at)),
        *_limits(state),
        *_health(state, kinds),
        *(gauge for report in state.reports for gauge in report.gauges),
    ]
    return generate_latest(Scrape(gauges))


async def _sums(db: Database, start: datetime, end: datetime) -> Sums:
    sums: Sums = Counter()
    for runs in await metrics.between(db, start, end):
        for field in metrics.Runs.__struct_fields__:
            sums[field, runs.queue, runs.name] += getattr(runs, field)
    return sums


def _queues(state: Survey) -> Iterator[Gauge]:
    states = ("ready", "scheduled", "waiting", "running")
    jobs = [(queue.name, each, getattr(queue, each)) for queue in state.queues for each in states]
    meaning = "Jobs that have not ended. Large counts are estimates."
    yield Gauge("queue_jobs", meaning, ["queue", "state"], jobs)
    for name, meaning, field in (
        ("queue_oldest_job_age_seconds", "How long the oldest due job has waited.", "oldest_age"),
        ("queue_slots", "Slots in all live workers.", "slots"),
        ("queue_paused", "1 while the queue is paused.", "paused"),
    ):
        values = [(queue.name, getattr(queue, field) or 0) for queue in state.queues]
        yield Gauge(name, meaning, ["queue"], values)
    waits = [(queue.name, queue.expected_wait) for queue in state.queues]
    meaning = "How long a job queued now would wait."
    yield Gauge("queue_expected_wait_seconds", meaning, ["queue"], waits)


def _runs(totals: Sums) -> Iterator[Gauge]:
    outcomes = [
        (queue, job, field, count)
        for (field, queue, job), count in totals.items()
        if field in ("succeeded", "retried", "failed")
    ]
    meaning = "Runs that ended. Retried ones failed with tries left."
    yield Gauge("job_runs_total", meaning, ["queue", "name", "outcome"], outcomes)
    for name, meaning, wanted in (
        ("job_starts_total", "Runs that started.", "started"),
        ("job_run_seconds_total", "Time spent running.", "run_seconds"),
        ("job_wait_seconds_total", "Time from due to started.", "wait_seconds"),
    ):
        sums = [(*job, total) for (field, *job), total in totals.items() if field == wanted]
        yield Gauge(name, meaning, ["queue", "name"], sums)


def _limits(state: Survey) -> Iterator[Gauge]:
    held = [(limit.name, bool(limit.held_until)) for limit in state.limits]
    yield Gauge("limit_held", "1 while the limit is held.", ["limit"], held)
    budgets = [limit for limit in state.limits if "daily" in limit.rule]
    sizes = [(budget.name, budget.rule["daily"]) for budget in budgets]
    yield Gauge("budget_size", "The daily budget.", ["limit"], sizes)
    used = [(budget.name, budget.used_today) for budget in budgets]
    yield Gauge("budget_used", "What is spent of it today.", ["limit"], used)
    forecasts = [(budget.name, budget.forecast) for budget in budgets]
    yield Gauge("budget_forecast", "The day's use, at its pace so far.", ["limit"], forecasts)


def _health(state: Survey, alert_kinds: list[str]) -> Iterator[Gauge]:
    yield Gauge("workers", "Live worker processes.", [], [(len(state.processes),)])
    meaning = "Failed jobs that nobody has retried or deleted."
    yield Gauge("failed_jobs", meaning, [], [(state.failed_jobs,)])
    alerts = Counter(dict.fromkeys(alert_kinds, 0))
    alerts.update(alert.kind for alert in state.alerts)
    meaning = "What needs attention, by the rules in [alerts]."
    yield Gauge("alerts", meaning, ["kind"], alerts.items())
