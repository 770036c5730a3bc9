"""When an owner's quiet hours end."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)


def quiet_ends(now: datetime, zone: ZoneInfo, start: time, end: time) -> datetime | None:
    """When the wall clock next shows a time outside start..end, or None if it does now.

    Stepping through real minutes stays right when the clocks skip or repeat the hour in which the
    quiet ends.
    """
    moment = now.astimezone(UTC)
    if not _is_quiet(moment.astimezone(zone).time(), start, end):
        return None
    moment = moment.replace(second=0, microsecond=0) + MINUTE
    while _is_quiet(moment.astimezone(zone).time(), start, end) and moment < now + timedelta(
        days=1
    ):
        moment += MINUTE
    return moment


def _is_quiet(clock: time, start: time, end: time) -> bool:
    return start <= clock < end if start <= end else not end <= clock < start
