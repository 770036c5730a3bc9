"""Spreads a daily budget over the hours, so that each tracked channel gets a turn a UTC day."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

QUOTA_TIMEZONE = "America/Los_Angeles"
LAST_PLANNED_HOUR = 22  # the hour after it is for what failed
MARGIN = 1.1


class Work(NamedTuple):
    profile_id: int
    priority: bool
    # owed: tracked, and not done today
    # repeat: a priority channel's further turn
    # discovered: nobody watches it
    # closing: the day's last count of young videos
    need: Literal["owed", "repeat", "discovered", "closing", "none"]
    ids: int  # what it takes to look up: one channel, or its recent videos


def plan_hour(work: Sequence[Work], affordable_ids: int, now: datetime, group: int) -> list[Work]:
    """Choose this hour's work from a list that is stalest first.

    Slices come in whole groups, which fill calls.
    """
    priority = [item for item in work if item.need == "owed" and item.priority]
    ordinary = [item for item in work if item.need == "owed" and not item.priority]
    owed = _within([*priority, *_slice(ordinary, now, group)], affordable_ids)

    daily_need = sum(item.ids for item in work if item.need not in ("discovered", "closing"))
    needed_until_reset = daily_need * MARGIN * hours_until_reset(now) / 24
    reserved = max(sum(item.ids for item in owed), needed_until_reset)
    repeats = [item for item in work if item.need == "repeat"]
    discovered = _slice([item for item in work if item.need == "discovered"], now, group)
    closing = [item for item in work if item.need == "closing"]
    return owed + _within([*closing, *repeats, *discovered], affordable_ids - reserved)


def is_last_hour(now: datetime) -> bool:
    return now.astimezone(UTC).hour > LAST_PLANNED_HOUR


def hours_until_reset(now: datetime) -> float:
    zone = ZoneInfo(QUOTA_TIMEZONE)
    midnight = datetime.combine(now.astimezone(zone).date() + timedelta(days=1), time(), zone)
    return (midnight.timestamp() - now.timestamp()) / 3600


def _slice(work: list[Work], now: datetime, group: int) -> list[Work]:
    hours_left = max(1, LAST_PLANNED_HOUR + 1 - now.astimezone(UTC).hour)
    return work[: math.ceil(len(work) / hours_left / group) * group]


def _within(work: Iterable[Work], ids: float) -> list[Work]:
    chosen = []
    for item in work:
        if item.ids <= ids:
            ids -= item.ids
            chosen.append(item)
    return chosen
