from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest

from postbox.handlers.mail.quiet_hours import quiet_ends


@pytest.mark.parametrize(
    ("now", "start", "end", "expected"),
    [
        pytest.param("2026-01-10T21:59+01", "22:00", "07:00", None, id="just before"),
        pytest.param(
            "2026-01-10T22:00+01", "22:00", "07:00", "2026-01-11T07:00+01", id="across midnight"
        ),
        pytest.param(
            "2026-01-11T06:59:30+01", "22:00", "07:00", "2026-01-11T07:00+01", id="last minute"
        ),
        pytest.param("2026-01-11T07:00+01", "22:00", "07:00", None, id="just after"),
        pytest.param(
            "2026-01-11T13:00+01", "12:00", "14:00", "2026-01-11T14:00+01", id="within a day"
        ),
        pytest.param("2026-01-11T12:00+01", "12:00", "12:00", None, id="empty"),
        pytest.param(
            "2026-03-28T23:00+01", "22:00", "07:00", "2026-03-29T07:00+02", id="short night"
        ),
        pytest.param(
            "2026-10-24T23:00+02", "22:00", "07:00", "2026-10-25T07:00+01", id="long night"
        ),
        pytest.param(
            "2026-03-28T23:00+01", "22:00", "02:30", "2026-03-29T03:00+02", id="the end is skipped"
        ),
        pytest.param(
            "2026-10-25T02:10+01", "22:00", "02:30", "2026-10-25T02:30+01", id="the end comes twice"
        ),
    ],
)
def test_quiet_hours_follow_the_wall_clock(now, start, end, expected):
    berlin = ZoneInfo("Europe/Berlin")
    ends = quiet_ends(
        datetime.fromisoformat(now), berlin, time.fromisoformat(start), time.fromisoformat(end)
    )
    assert ends == (expected and datetime.fromisoformat(expected))
