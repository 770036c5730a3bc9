"""What needs an operator's attention. The dashboard shows it, and alerts send it."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from msgspec import Struct

from postbox.app import App
from postbox.config import Settings
from postbox.config.alerts import AlertSettings
from postbox.config.modules import resolve
from postbox.queues.admin import metrics
from postbox.queues.admin.limits import LimitInfo
from postbox.queues.admin.metrics import JobRuns, Obstacle
from postbox.queues.admin.queues import ProcessInfo, QueueStatus
from postbox.queues.box import Postbox

log = logging.getLogger(__name__)
KINDS = ("no_workers", "long_wait", "failure_spike", "limit_held", "budget_spent", "monitor_failed")


class Alert(Struct):
    kind: str
    subject: str  # such as the queue, the job or the limit
    summary: str
    page: str  # the path of the dashboard's page about it


class Gauge(NamedTuple):
    """A metric for Prometheus. A row is its labels' values and then its own, or None to skip it."""

    name: str
    meaning: str
    labels: Sequence[str]
    rows: Iterable[tuple[Any, ...]]


class Report(NamedTuple):
    """What an app's monitor has found."""

    alerts: Sequence[Alert] = ()
    gauges: Sequence[Gauge] = ()
    overview: Mapping[str, object] = {}  # more fields for /api/overview


class Monitor(NamedTuple):
    """An app's alerts. `read` runs for each check, overview and scrape, so keep it quick."""

    kinds: Sequence[str]  # of its alerts, so that /metrics can also count 0 of one
    read: Callable[[Postbox, Settings], Awaitable[Report]]


class Overview(Struct):
    """The state of the whole system, not only of this host. Apps may add fields."""

    at: datetime
    queues: list[QueueStatus]
    processes: list[ProcessInfo]
    limits: list[LimitInfo]
    obstacles: list[Obstacle]
    recent: list[JobRuns]  # the last 15 minutes
    failed_jobs: int
    alerts: list[Alert] = []  # the gravest first


class Survey(Overview):
    reports: list[Report] = []


def monitors_of(settings: Settings) -> list[tuple[App, Monitor]]:
    return [(app, resolve(given, "monitor")) for app in settings.installed for given in app.alerts]


async def survey(box: Postbox, settings: Settings) -> Survey:
    state = Survey(
        at=await metrics.now(box.db),
        queues=await box.queues.status(),
        processes=await box.queues.processes(),
        limits=await box.limits.list(),
        obstacles=await metrics.obstacles(box.db),
        recent=await metrics.by_job(box.db, "15m"),
        failed_jobs=await box.jobs.count_failed(),
        reports=[
            await _read(app, monitor, box, settings) for app, monitor in monitors_of(settings)
        ],
    )
    state.alerts = list(_alerts(state, settings.alerts, _remote_queues(box)))
    return state


async def _read(app: App, monitor: Monitor, box: Postbox, settings: Settings) -> Report:
    """A monitor that fails raises an alert of its own, and silences no other."""
    try:
        return await monitor.read(box, settings)
    except Exception:
        log.exception("A monitor of %s failed", app)
        summary = f"The alerts of {app} cannot be checked. The log has the cause."
        return Report([Alert("monitor_failed", app.name, summary, "/")])


def _alerts(state: Survey, rules: AlertSettings, remote_queues: set[str]) -> Iterator[Alert]:
    if not state.processes:
        yield Alert("no_workers", "", "No worker is running.", "/queues")
    yield from _spikes(state, rules)
    # Remote workers take their time by design, unless `alerts.waits` says otherwise.
    yield from _long_waits(state, dict.fromkeys(remote_queues, 0.0) | rules.waits, rules.wait)
    yield from _stopped_limits(state)
    for report in state.reports:
        yield from report.alerts


def _remote_queues(box: Postbox) -> set[str]:
    """The queues that hold remote jobs and no others."""
    specs = box.registry.specs.values()
    remote = {spec.queue for spec in specs if spec.cls.remote}
    return remote - {spec.queue for spec in specs if not spec.cls.remote}


def _long_waits(state: Survey, allowed: dict[str, float], usual: float) -> Iterator[Alert]:
    for queue in state.queues:
        age = queue.oldest_age or 0
        if not queue.paused and 0 < allowed.get(queue.name, usual) < age:
            why = next(
                (f": {each.reason}" for each in state.obstacles if each.queue == queue.name), ""
            )
            summary = f"The oldest job in queue {queue.name} has waited {in_words(age)}{why}."
            yield Alert(
                "long_wait", queue.name, summary, _jobs_page(state="ready", queue=queue.name)
            )


def _spikes(state: Survey, rules: AlertSettings) -> Iterator[Alert]:
    for name in dict.fromkeys(runs.name for runs in state.recent if runs.failed or runs.retried):
        bad = sum(runs.failed + runs.retried for runs in state.recent if runs.name == name)
        total = bad + sum(runs.succeeded for runs in state.recent if runs.name == name)
        if 0 < rules.failures <= bad and 100 * bad >= rules.failure_percent * total:
            summary = f"{bad:,} of {total:,} runs of {name} failed in the last 15 minutes."
            yield Alert("failure_spike", name, summary, _jobs_page(name=name))


def _stopped_limits(state: Survey) -> Iterator[Alert]:
    for limit in state.limits:
        if limit.held_until:
            left = _until(limit.held_until, state)
            summary = f"Limit {limit.name} is held for {left}: {limit.hold_reason}"
            yield Alert("limit_held", limit.name, summary, "/limits")
        elif 0 < limit.rule.get("daily", 0) <= limit.used_today:
            left = _until(limit.resets_at, state)
            summary = f"Today's budget of {limit.name} is spent. It resets in {left}."
            yield Alert("budget_spent", limit.name, summary, "/limits")


def _jobs_page(**filters: str) -> str:
    return f"/jobs?{urlencode(filters)}"


def _until(moment: datetime, state: Survey) -> str:
    return in_words(max(moment - state.at, timedelta()).total_seconds())


def in_words(seconds: float) -> str:
    """A length of time, for an alert's summary."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
