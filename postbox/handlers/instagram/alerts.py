"""Alerts and metrics about the collectors."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from typing import get_args

from postbox import Postbox
from postbox.config import Settings
from postbox.database import Queries
from postbox.handlers.instagram.settings import CollectorAlertSettings
from postbox.handlers.instagram.store.fleet import Collector, FailureCode, list_collectors
from postbox.monitoring.attention import Alert, Gauge, Monitor, Report, in_words

SIGNED_OUT_PAGES = 3  # in a row, so that one odd page raises no alert
sql = Queries(__file__)
KINDS = ("collector_silent", "collector_signed_out", "collector_failing", "pages_unreadable")


async def _read(box: Postbox, settings: Settings) -> Report:
    rules = settings.alerts
    assert isinstance(rules, CollectorAlertSettings)
    now = await box.db.fetchval(sql.now)
    collectors = [one for one in await list_collectors(box.db) if not one.revoked]
    return Report(
        alerts=[*_failing(collectors, rules), *_silent(collectors, rules, now)],
        gauges=[_last_seen(collectors)],
        overview={"collectors": collectors},
    )


def _last_seen(collectors: list[Collector]) -> Gauge:
    return Gauge(
        "collector_last_seen_timestamp_seconds",
        "A collector's last contact.",
        ["id", "collector"],
        [
            (one.id, one.name, one.last_seen_at.timestamp())
            for one in collectors
            if one.last_seen_at
        ],
    )


def _failing(collectors: list[Collector], rules: CollectorAlertSettings) -> Iterator[Alert]:
    for collector in collectors:
        recent = collector.recent
        failures = list(takewhile(lambda outcome: outcome in get_args(FailureCode), recent))
        unreadable = recent.count("unreadable") + recent.count("read_without_posts")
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


def _silent(
    collectors: list[Collector], rules: CollectorAlertSettings, now: datetime
) -> Iterator[Alert]:
    for collector in collectors:
        away = (now - (collector.last_seen_at or now)).total_seconds()
        if 0 < rules.collector_silence < away:
            summary = f"Collector {collector.name} has been silent for {in_words(away)}."
            yield Alert("collector_silent", str(collector.id), summary, "/collectors")


monitor = Monitor(KINDS, _read)
