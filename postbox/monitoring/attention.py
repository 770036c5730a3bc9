"""What needs an operator's attention. The dashboard shows it, and alerts send it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Literal, get_args
from urllib.parse import urlencode

from msgspec import Struct

from postbox.config import Settings
from postbox.config.alerts import AlertSettings
from postbox.handlers.instagram.store.fleet import Collector, FailureCode, list_collectors
from postbox.queues.admin import metrics
from postbox.queues.admin.limits import LimitInfo
from postbox.queues.admin.metrics import JobRuns, Obstacle
from postbox.queues.admin.queues import ProcessInfo, QueueStatus
from postbox.queues.box import Postbox

SIGNED_OUT_PAGES = 3  # in a row, so that one odd page raises no alert

Kind = Literal[
    "no_workers",
    "long_wait",
    "failure_spike",
    "limit_held",
    "budget_spent",
    "collector_silent",
    "collector_signed_out",
    "collector_failing",
    "pages_unreadable",
]


class Alert(Struct):
    kind: Kind
    subject: str  # the queue, job, limit or collector
    summary: str
    page: str  # the path of the dashboard's page about it


class Survey(Struct):
    """The state of the whole system, not only of this host."""

    at: datetime
    queues: list[QueueStatus]
    processes: list[ProcessInfo]
    limits: list[LimitInfo]
    obstacles: list[Obstacle]
    recent: list[JobRuns]  # the last 15 minutes
    failed_jobs: int
    collectors: list[Collector]
    alerts: list[Alert] = []  # the gravest first


async def survey(box: Postbox, settings: Settings) -> Survey:
    collectors = await list_collectors(box.db) if settings.creators.enabled else []
    state = Survey(
        at=await metrics.now(box.db),
        queues=await box.queues.status(),
        processes=await box.queues.processes(),
        limits=await box.limits.list(),
        obstacles=await metrics.obstacles(box.db),
        recent=await metrics.by_job(box.db, "15m"),
        failed_jobs=await box.jobs.count_failed(),
        collectors=[collector for collector in collectors if not collector.revoked],
    )
    state.alerts = _alerts(state, settings.alerts, _remote_queues(box))
    return state


def _alerts(state: Survey, rules: AlertSettings, remote_queues: frozenset[str]) -> list[Alert]:
    missing = (
        [] if state.processes else [Alert("no_workers", "", "No worker is running.", "/queues")]
    )
    waits = _long_waits(state, dict.fromkeys(remote_queues, 0.0) | rules.waits, rules.wait)
    return [
        *missing,
        *_spikes(state, rules),
        *waits,
        *_stopped_limits(state),
        *_failing_collectors(state, rules),
        *_silent_collectors(state, rules),
    ]


def _remote_queues(box: Postbox) -> frozenset[str]:
    """Collectors take their time by design, so their queues have no long waits unless `alerts.waits` says so."""
    kinds = box.registry.specs.values()
    return frozenset(kind.queue for kind in kinds if kind.cls.remote) - {
        k.queue for k in kinds if not k.cls.remote
    }


def _long_waits(state: Survey, allowed: dict[str, float], usual: float) -> Iterator[Alert]:
    for queue in state.queues:
        if not queue.paused and 0 < allowed.get(queue.name, usual) < (age := queue.oldest_age or 0):
            why = next(
                (f": {each.reason}" for each in state.obstacles if each.queue == queue.name), ""
            )
            summary = f"The oldest job in queue {queue.name} has waited {_length(age)}{why}."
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
            summary = f"Limit {limit.name} is held for {_until(limit.held_until, state)}: {limit.hold_reason}"
            yield Alert("limit_held", limit.name, summary, "/limits")
        elif 0 < limit.rule.get("daily", 0) <= limit.used_today:
            summary = f"Today's budget of {limit.name} is spent. It resets in {_until(limit.resets_at, state)}."
            yield Alert("budget_spent", limit.name, summary, "/limits")


def _failing_collectors(state: Survey, rules: AlertSettings) -> Iterator[Alert]:
    for collector in state.collectors:
        recent = collector.recent
        failures = list(takewhile(lambda outcome: outcome in get_args(FailureCode), recent))
        unreadable = recent.count("unreadable") + recent.count("read_without_posts")
        kind: Kind
        if "login_required" in failures:
            kind = "collector_signed_out"
            trouble = "needs someone to sign in to Instagram, or to pass its check"
        elif collector.signed_out_pages >= SIGNED_OUT_PAGES:
            kind = "collector_signed_out"
            trouble = "was signed in to Instagram, but now gets pages without likes or comments"
        elif 0 < rules.collector_failures <= unreadable:
            kind = "pages_unreadable"
            trouble = f"could not fully read {unreadable} of its last {len(recent)} pages"
        elif 0 < rules.collector_failures <= len(failures):
            kind = "collector_failing"
            trouble = f"has failed its last {len(failures)} scrapes ({collector.last_error})"
        else:
            continue
        summary = f"Collector {collector.name} {trouble}."
        yield Alert(kind, str(collector.id), summary, "/collectors")


def _silent_collectors(state: Survey, rules: AlertSettings) -> Iterator[Alert]:
    for collector in state.collectors:
        away = (state.at - (collector.last_seen_at or state.at)).total_seconds()
        if 0 < rules.collector_silence < away:
            summary = f"Collector {collector.name} has been silent for {_length(away)}."
            yield Alert("collector_silent", str(collector.id), summary, "/collectors")


def _jobs_page(**filters: str) -> str:
    return f"/jobs?{urlencode(filters)}"


def _until(moment: datetime, state: Survey) -> str:
    return _length(max(moment - state.at, timedelta()).total_seconds())


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
