from datetime import timedelta

from postbox import Job
from tests.queues.jobs import Note
from tests.queues.support import row, until


class Reports(Job):
    schedule = "0 * * * *"
    unique = True

    async def handle(self, ctx): ...


class Ticks(Job):
    schedule = "0 * * * *"

    async def handle(self, ctx):
        ctx.deps.append("tick")


async def test_a_worker_with_default_settings_keeps_history_as_long_as_the_others(open_box):
    box = await open_box(Note, deps=[])
    job_id = await box.dispatch(Note())
    await box.work(until_empty=True, history=timedelta(days=90))
    await box.drain()
    for days in (20, 60):
        await box.travel(timedelta(days=days))
        await box.db.execute("select postbox.prune_history()")
    assert await row(box, job_id)
    await box.travel(timedelta(days=40))
    await box.db.execute("select postbox.prune_history()")
    assert not await row(box, job_id)


async def test_an_open_transaction_with_a_scheduled_jobs_key_stops_no_upkeep(open_box, work):
    box = await open_box(Reports, Ticks, Note, deps=[])
    await box.record()
    async with box.db.acquire() as connection, connection.transaction():
        await box.dispatch(Reports(), connection=connection)
        await box.travel(3600)
        work(box, lease=2, poll=0.1)
        await until(lambda: "tick" in box.deps, 8)
        await box.db.execute("""
            insert into postbox.processes (id, host, seen_at, expires_at)
            values (1, 'dead', now(), now() + interval '0.2 s')
        """)
        await until(lambda: box.db.fetchval("select count(*) = 1 from postbox.processes"), 8)
