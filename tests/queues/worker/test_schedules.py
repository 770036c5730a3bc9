import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from postbox import DefinitionError, Job, Schedule
from postbox.queues.definition.registry import Registry
from tests.queues.support import travel_to, until

BERLIN = ZoneInfo("Europe/Berlin")


class Hourly(Job):
    label: str = "class"
    schedule = "0 * * * *"

    async def handle(self, ctx):
        ctx.deps.append(self.label)


@pytest.mark.parametrize(
    ("day", "hours"),
    [(datetime(2026, 3, 29, tzinfo=BERLIN), 23), (datetime(2026, 10, 25, tzinfo=BERLIN), 25)],
)
def test_clock_changes_neither_skip_nor_double_a_run(day, hours):
    def ticks(cron):
        moment, count = day.astimezone(UTC) - timedelta(seconds=1), 0
        while (
            moment := Schedule(cron, "Europe/Berlin").next_after(moment).astimezone(UTC)
        ) < day + timedelta(days=1):
            count += 1
        return count

    assert (ticks("30 2 * * *"), ticks("0 * * * *")) == (1, hours)


async def test_three_schedulers_queue_one_job_for_each_tick(open_box):
    boxes = [await open_box(Hourly) for _ in range(3)]
    await asyncio.gather(*(box.record() for box in boxes))
    for _ in range(5):
        await boxes[0].travel(3600)
        assert sum(await asyncio.gather(*(box.schedules.tick(["Hourly"]) for box in boxes))) == 1
        assert await boxes[0].db.execute("delete from postbox.live") == "DELETE 1"


@pytest.mark.parametrize("downtime", [7, 5 * 3600])
async def test_ticks_missed_in_a_downtime_are_caught_up_once(open_box, downtime):
    box = await open_box(Hourly, deps=[])
    await travel_to(box, datetime(2040, 1, 1, 11, 59, 55, tzinfo=UTC))
    await box.drain(schedules=True)
    await box.travel(downtime)
    await box.drain(schedules=True)
    assert box.deps == ["class"]


async def test_a_running_worker_fires_on_time_and_settings_replace_the_classs_schedule(
    open_box, work
):
    box = await open_box(
        Hourly, deps=[], schedules={"Hourly": Schedule("* * * * * *", args={"label": "configured"})}
    )
    work(box, poll=600)
    await until(lambda: len(box.deps) >= 2)
    assert set(box.deps) == {"configured"}


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (Schedule("* * *", job="Hourly"), "Bad cron line"),
        (Schedule("0 0 * * *", "Mars/Olympus", job="Hourly"), "Mars/Olympus"),
        (Schedule("0 0 * * *", job="Hourli"), "Did you mean 'Hourly'"),
        (Schedule("0 0 * * *", job="Hourly", args={"lable": 1}), "lable"),
    ],
)
def test_a_bad_schedule_is_refused_by_name(schedule, message):
    with pytest.raises(DefinitionError, match=f"Schedule nightly: .*{message}"):
        Registry([Hourly], schedules={"nightly": schedule})


async def test_a_schedule_that_cannot_fire_is_named_and_holds_up_no_other(open_box, caplog):
    class Refused(Job):
        schedule = "@hourly"

        async def handle(self, ctx): ...

    class Welcome(Refused): ...

    box = await open_box(Refused, Welcome)
    await box.record()
    await box.db.execute("alter table postbox.live add check (name <> 'Refused')")
    await box.travel(3600)
    await box.drain(schedules=True)
    assert await box.db.fetchval("select array_agg(name) from postbox.jobs") == ["Welcome"]
    assert "schedule Refused cannot fire" in caplog.text
