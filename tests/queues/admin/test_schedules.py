from datetime import UTC, datetime, timedelta

import pytest

from postbox import Job, Limit, Schedule
from postbox.queues.errors import UnknownId
from tests.queues.jobs import Note
from tests.queues.support import until


class Nightly(Job):
    schedule = "@daily"
    limits = ("nightly",)

    async def handle(self, ctx): ...


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_the_next_tick_is_never_in_the_past_while_the_clocks_repeat_an_hour():
    schedule = Schedule("30 2 * * *", "Europe/Berlin")
    # 02:30 there comes at 00:30 and again at 01:30.
    assert schedule.next_after(utc("2030-10-27 00:29")) == utc("2030-10-27 00:30")
    for minutes in range(0, 120, 10):
        moment = utc("2030-10-27 00:30") + timedelta(minutes=minutes)
        assert schedule.next_after(moment) == utc("2030-10-28 01:30")


@pytest.mark.parametrize(
    ("line", "tick"),
    [
        ("@hourly", "2030-05-15 11:00"),
        ("@daily", "2030-05-16"),
        ("@weekly", "2030-05-19"),
        ("@monthly", "2030-06-01"),
        ("@yearly", "2031-01-01"),
    ],
)
def test_cron_aliases(line, tick):
    assert Schedule(line).next_after(utc("2030-05-15 10:20")) == utc(tick)


async def declared(box):
    return [each.name for each in (*await box.schedules.list(), *await box.limits.list())]


async def test_a_schedule_and_a_limit_retire_with_the_last_worker_that_declares_them(
    open_box, work
):
    old = await open_box(Nightly, limits={"nightly": Limit(concurrency=1)})
    new = await open_box(Note)
    old_worker = work(old)
    work(new)
    await until(lambda: new.db.fetchval("select count(*) = 2 from postbox.processes"))
    await until(lambda: is_declared(new))

    old_worker.cancel()
    await until(old_worker.done)
    assert await declared(new) == []
    with pytest.raises(UnknownId):
        await new.schedules.run_now("Nightly")

    await old.drain()
    work(old)
    await until(lambda: is_declared(new))


async def is_declared(box):
    return await declared(box) == ["Nightly", "nightly"]
