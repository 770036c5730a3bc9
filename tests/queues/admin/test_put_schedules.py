import asyncio
from datetime import UTC, datetime

import anyio.to_thread
import psycopg
import pytest
from sqlalchemy import create_engine

from postbox import BlockingPostbox, DefinitionError, DispatchError, Job, UnknownId, chain
from tests.queues.jobs import Note
from tests.queues.support import travel_to, until

HOURLY = "0 * * * *"


class Declared(Job):
    schedule = "0 0 1 1 *"

    async def handle(self, ctx): ...


class Single(Note):
    unique = True
    tags = ("about:{text}",)


async def names(box, **page):
    return [schedule.name for schedule in await box.schedules.list(**page)]


async def test_it_fires_in_its_zone_outlasts_deploys_and_ends_when_deleted(open_box):
    producer = await open_box()
    await travel_to(producer, datetime(2040, 1, 1, 6, 30, tzinfo=UTC))
    await producer.schedules.put("a", Note(text="old"), cron="0 8 * * *", timezone="Europe/Berlin")
    await producer.travel(3600)
    await producer.schedules.put("a", Note(text="new"), cron="0 8 * * *", timezone="Europe/Berlin")

    box = await open_box(Note, deps=[])
    await box.drain()
    assert box.deps == []
    await box.drain(schedules=True)
    assert box.deps == ["new"]
    schedule = await box.schedules.get("a")
    assert (schedule.next_at, schedule.declared) == (datetime(2040, 1, 2, 7, tzinfo=UTC), False)

    assert [await box.schedules.delete("a") for _ in range(2)] == [True, False]
    await box.travel(86_400)
    await box.drain(schedules=True)
    assert box.deps == ["new"]
    with pytest.raises(UnknownId):
        await box.schedules.get("a")


async def test_a_running_worker_hears_of_it_when_its_transaction_commits(open_box, work):
    box = await open_box(Note, deps=[])
    work(box, poll=600)
    await box.result(await box.dispatch(Note()))
    async with box.db.acquire() as connection:
        for ending in ("rollback", "commit"):
            await connection.execute("begin")
            job = Note(text=ending)
            await box.schedules.put(ending, job, cron="* * * * * *", connection=connection)
            await connection.execute(ending)
    await until(lambda: "commit" in box.deps)
    assert await names(box) == ["commit"]


async def test_many_hosts_fire_each_of_many_schedules_once(open_box):
    boxes = [await open_box() for _ in range(3)]
    async with boxes[0].db.acquire() as connection, connection.transaction():
        for n in range(600):
            job = Note(text=str(n)) if n % 2 else Single(text=str(n))
            await boxes[0].schedules.put(f"{n}", job, cron=HOURLY, connection=connection)
    await boxes[0].travel(3600)
    assert sum(await asyncio.gather(*(box.schedules.tick([]) for box in boxes))) == 600
    matching = """
        select count(*) from postbox.schedules s join postbox.job_details j on j.id = s.last_job
        where j.args ->> 'text' = s.name and j.name = s.job
            and (j.name = 'Note' or j.tags = array['about:' || s.name])"""
    assert await boxes[0].db.fetchval(matching) == 600


async def test_an_open_transaction_holds_up_only_the_schedules_that_it_touches(open_box):
    box = await open_box()
    for name in "abcd":
        await box.schedules.put(name, Single(text=name), cron=HOURLY)
    await box.travel(3600)
    async with box.db.acquire() as connection, connection.transaction():
        await box.dispatch(Single(text="a"), connection=connection)
        await box.schedules.put("b", Single(text="b"), cron=HOURLY, connection=connection)
        assert await box.schedules.tick([]) == 2
    assert await box.schedules.tick([]) == 2


async def test_a_zone_that_this_host_lacks_holds_up_no_other_schedule(open_box, caplog):
    box = await open_box()
    for name in "ab":
        await box.schedules.put(name, Note(), cron=HOURLY)
    await box.db.execute("update postbox.schedules set timezone = 'New/Zone' where name = 'a'")
    await box.travel(3600)
    assert [await box.schedules.tick([]) for _ in range(2)] == [1, 0]
    assert caplog.text.count("New/Zone") == 1


async def test_they_are_listed_in_pages_and_can_be_paused_and_triggered(open_box):
    box = await open_box(Declared, Note, deps=[])
    await box.record()
    for name in "abc":
        await box.schedules.put(name, Note(text=name), cron=HOURLY)
    assert await names(box, limit=2) == ["Declared", "a", "b"]
    assert await names(box, after="b") == ["c"]
    await box.schedules.pause("a")
    await box.schedules.put("a", Note(text="a"), cron="@hourly")
    await box.schedules.run_now("b")
    await box.travel(3600)
    await box.drain(schedules=True)
    assert sorted(box.deps) == ["b", "b", "c"]


async def test_what_cannot_work_is_refused(open_box):
    await (await open_box(Declared)).record()
    box = await open_box()
    with pytest.raises(DefinitionError, match="is declared"):
        await box.schedules.put("Declared", Note(), cron=HOURLY)
    with pytest.raises(DefinitionError, match="is declared"):
        await box.schedules.delete("Declared")
    with pytest.raises(DefinitionError, match="Bad cron line"):
        await box.schedules.put("a", Note(), cron="often")
    with pytest.raises(DefinitionError, match="Unknown time zone"):
        await box.schedules.put("a", Note(), cron=HOURLY, timezone="Mars/Olympus")
    with pytest.raises(DispatchError, match="one job"):
        await box.schedules.put("a", chain(Note()), cron=HOURLY)
    assert await names(box) == ["Declared"]


@pytest.mark.parametrize("driver", ["psycopg", "sqlalchemy"])
async def test_the_blocking_client_joins_the_callers_transaction(open_box, database_url, driver):
    def connect():
        if driver == "psycopg":
            return psycopg.connect(database_url)
        return create_engine("postgresql+psycopg://", creator=lambda: own).connect()

    def use():
        with BlockingPostbox(database_url) as jobs, connect() as connection:
            jobs.schedules.put("deleted", Note(), cron=HOURLY)
            jobs.schedules.put("undone", Note(), cron=HOURLY, connection=connection)
            connection.rollback()
            jobs.schedules.put("kept", Note(text="100% :ok"), cron=HOURLY, connection=connection)
            assert jobs.schedules.delete("deleted", connection=connection)
            connection.commit()
            assert not jobs.schedules.delete("undone")

    with psycopg.connect(database_url) as own:
        await anyio.to_thread.run_sync(use)
    assert await names(await open_box()) == ["kept"]
